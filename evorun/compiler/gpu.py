"""Kernels on a GPU, called with torch's tensors and queued in torch's stream."""

import functools
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from evorun.compiler.cache import Kernel
from evorun.compiler.target import argument_types


def load_gpu_kernel(device: str, build: Callable[..., Kernel], *arguments: Any, lanes: int = 1) -> Kernel:
    """`build(*arguments)` takes a number first, and the result a count in its place. `lanes` is its widest value's."""
    return _load(device, build, pickle.dumps(arguments), lanes)


@functools.lru_cache(maxsize=32)
def _load(device: str, build: Callable[..., Kernel], pickled: bytes, lanes: int) -> Kernel:
    import torch

    from evorun.compiler.launcher import Launcher

    arguments, index = pickle.loads(pickled), torch.device(device).index
    kinds = argument_types(build(*arguments))
    dtypes = [None if kind is int else getattr(torch, np.dtype(kind).name) for kind in kinds]
    with torch.cuda.device(index):
        torch.cuda.synchronize()  # which makes torch's context this thread's
        launcher = Launcher(build, arguments)

    def word(value: Any, dtype: Any) -> int:
        if dtype is None:
            return int(value)
        if (str(value.device), value.dtype, value.is_contiguous()) != (device, dtype, True):
            raise TypeError(f"{build.__name__} needs a contiguous tensor of {dtype} on {device}")
        return int(value.data_ptr())

    def launch(*values: Any) -> None:
        words = tuple(word(value, dtype) for value, dtype in zip(values, dtypes, strict=True))
        with torch.cuda.device(index):
            launcher.queue(torch.cuda.current_stream(index).cuda_stream, lanes, words)

    return launch
