"""Loads kernels as machine code from a disk cache, compiling the ones that are missing.

Numba's own cache misses changes to callees in other files, cannot hold closures over functions, and
needs Numba imported.
"""

import contextlib
import ctypes
import functools
import hashlib
import logging
import os
import pickle
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import llvmlite.binding as llvm
import numpy as np
import platformdirs
from numpy.typing import NDArray

from evorun.compiler.key import key_and_data
from evorun.compiler.target import ENTRY_POINT, NUMBA_SETTINGS, RecordKind, Target, argument_types, host_machine
from evorun.compute.processes import start_module
from evorun.support.errors import RunError, UsageError
from evorun.support.files import write_atomically

Kernel = Callable[..., None]
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_CACHE_BYTES = 200e6  # some thousand kernels
_SCALARS: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
_log = logging.getLogger(__name__)
_loading = threading.Lock()
_address_of: Any = (ctypes.c_char * 0).from_buffer


def load_kernel(build: Callable[..., Kernel], *arguments: Any) -> Kernel:
    """The compiled form of `build(*arguments)`, which runs without the GIL."""
    with _loading:
        return _load(build, pickle.dumps(arguments))


class Compiled(NamedTuple):
    code: bytes  # a pickled list of object files for the host, or PTX
    data: dict[str, bytes]
    parameters: list[Any]


def compiled(build: Callable[..., Kernel], arguments: tuple[Any, ...], target: Target) -> Compiled:
    key, data = key_and_data(source := build(*arguments), target)
    code = cached(f"{build.__name__}-{key}", lambda: _compile(build, arguments, target, key))
    return Compiled(code, data, argument_types(source))


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    folder = os.environ.get("EVORUN_CACHE") or platformdirs.user_cache_dir("evorun")
    file = Path(folder, f"{name}.kernel")
    if code := _stored(file):
        return code
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # which the writing reports
            held.enter_context(filelock.FileLock(file.with_suffix(".lock")))  # or all of a node's workers compile it
        return _stored(file) or _store(file, make())


def _stored(file: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        stored = file.read_bytes()
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() == checksum:
            with contextlib.suppress(OSError):  # a cache may be read-only
                os.utime(file)
            return code
    return None


def _compile(build: Callable[..., Kernel], arguments: tuple[Any, ...], target: Target, key: str) -> bytes:
    _log.info("Compiling the %s; later runs reuse it.", build.__name__.replace("_", " "))
    with start_module("evorun.compiler.compiling", **NUMBA_SETTINGS) as compiler:
        try:
            answer, _ = compiler.communicate(pickle.dumps((build, arguments, target)))
        finally:
            compiler.kill()
    if compiler.returncode:
        raise RunError(f"Compiling {build.__name__} failed. backend=gymnasium needs no episode kernel.")
    if isinstance(result := pickle.loads(answer), str):
        raise UsageError(f"Cannot compile {result}")
    if result[0] != key:  # the compiler imports the source anew
        raise RunError(f"The code or constants of {build.__name__} have changed since they were imported. Start again.")
    return bytes(result[1])


def _store(file: Path, code: bytes) -> bytes:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, hashlib.sha256(code).digest() + code)
    except OSError as error:
        _log.warning("Cannot keep the kernel (%s). Set EVORUN_CACHE to a writable folder.", error)
    with contextlib.suppress(OSError):  # another process is at it
        _forget_oldest(file.parent)
    return code


def _forget_oldest(folder: Path) -> None:
    kept = 0
    for file in sorted(folder.glob("*.kernel"), key=lambda file: -file.stat().st_mtime_ns):
        if (kept := kept + file.stat().st_size) > _CACHE_BYTES:
            file.unlink()
            file.with_suffix(".lock").unlink(missing_ok=True)


@functools.lru_cache(maxsize=32)
def _load(build: Callable[..., Kernel], pickled: bytes) -> Kernel:
    """The pickle tells apart arguments that are equal and compile differently, as 1 and 1.0, or 0.0 and -0.0."""
    code, data, kinds = compiled(build, pickle.loads(pickled), "host")
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host_machine())
    for object_file in pickle.loads(code):
        engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    tables = {symbol: np.frombuffer(packed, np.uint8).copy() for symbol, packed in data.items()}
    for symbol, table in tables.items():
        llvm.add_symbol(symbol, table.ctypes.data)  # which holds until the next kernel is loaded
    engine.finalize_object()
    parameters: list[Any] = [
        ctypes.c_void_p if isinstance(k, RecordKind) else _SCALARS.get(k) or _ArrayOf(k) for k in kinds
    ]
    kernel: Any = ctypes.CFUNCTYPE(None, *parameters)(engine.get_function_address(ENTRY_POINT))
    kernel.engine, kernel.tables = engine, tables  # so that they live as long
    return kernel


def with_arguments(kernel: Any, *arguments: Any) -> Callable[[], None]:
    """For calls with the same arrays again and again: checking and converting them takes longer than a small step."""
    converted = [kind.from_param(value) for kind, value in zip(kernel.argtypes, arguments, strict=True)]
    call: Any = functools.partial(ctypes.cast(kernel, ctypes.CFUNCTYPE(None)), *converted)
    call.arguments = arguments  # so that they live as long
    return call


def by_address(kernel: Any) -> Any:
    """The kernel with addresses in place of its arrays, for a caller that has checked those itself."""
    parameters = (ctypes.c_void_p if isinstance(kind, _ArrayOf) else kind for kind in kernel.argtypes)
    return ctypes.cast(kernel, ctypes.CFUNCTYPE(None, *parameters))  # which keeps the kernel alive


def packed(record: Any) -> Any:
    """A named tuple as a kernel's argument, which is then as quick to pass as one number."""
    structure = _structure_of(record.__class__)
    fields = zip(structure.arrays, record, strict=True)
    words = structure(*(ctypes.addressof(array.from_param(value)) if array else value for array, value in fields))
    words.record = record  # so that its arrays live as long
    return ctypes.byref(words)


@functools.cache
def _structure_of(record: Any) -> Any:
    kinds = argument_types(record)
    fields = [(name, _SCALARS.get(kind, ctypes.c_void_p)) for name, kind in zip(record._fields, kinds, strict=True)]
    arrays = [None if kind in _SCALARS else _ArrayOf(kind) for kind in kinds]
    return type(record.__name__, (ctypes.Structure,), {"_fields_": fields, "arrays": arrays})


class _ArrayOf:
    """A parameter's type for ctypes, as `np.ctypeslib.ndpointer` in far less time: a generation passes sixteen."""

    def __init__(self, kind: type) -> None:
        self._dtype: np.dtype[Any] = np.dtype(kind)

    def from_param(self, array: NDArray[Any]) -> Any:
        if array.dtype != self._dtype or not (flags := array.flags).c_contiguous:
            raise TypeError(f"expected a contiguous array of {self._dtype}")
        return _address_of(array) if flags.writeable else ctypes.c_void_p.from_param(array.ctypes.data)
