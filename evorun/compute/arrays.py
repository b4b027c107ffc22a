"""Arrays that are NumPy's on the host and torch's on a GPU, so that one piece of code serves both.

NumPy is the faster on small arrays, and spares workers the import of torch. Such code keeps to the calls
that the two libraries share, and never branches on a value, since a GPU would have to stop and send it.
"""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

import numpy as np

Array: TypeAlias = Any
Record = TypeVar("Record", bound=type)
HOST = "cpu"
_CACHE_LINE = 64
_NUMPYS = (np.ndarray, np.generic)


def library(device: str) -> ModuleType:
    return np if device == HOST else importlib.import_module("torch")


def device_of(array: Array) -> str:
    return str(array.device)


def library_of(array: Array) -> ModuleType:
    return np if isinstance(array, _NUMPYS) else sys.modules["torch"]


def placed(array: Array, device: str) -> Array:
    """An array or a tensor from anywhere, in that device's form. It shares memory if it was there already."""
    if device != HOST:
        return library(device).as_tensor(array, device=device)
    return array if isinstance(array, _NUMPYS) else array.cpu().numpy()


def native(array: Array) -> Array:
    """In the form of the device that it is on. A plain number stays as it is."""
    return array.numpy() if getattr(array, "is_cpu", False) else array


def varying(*fields: str) -> Callable[[Record], Record]:
    """Marks the fields of a record that a `Replayer` may change between replays."""

    def mark(record: Record) -> Record:
        record.varying = fields  # type: ignore[attr-defined]
        return record

    return mark


def one_if_zero(divisor: Array) -> Array:
    return divisor + (divisor == 0)


def cast(array: Array, dtype: str) -> Array:
    xp = library_of(array)
    return xp.asarray(array, dtype=getattr(xp, dtype))


def aligned_zeros(size: int) -> Array:
    """Of float32, on the host. A vector that straddles two cache lines takes two loads."""
    padded = np.zeros(size + _CACHE_LINE, np.float32)
    return padded[-padded.ctypes.data % _CACHE_LINE // 4 :][:size]
