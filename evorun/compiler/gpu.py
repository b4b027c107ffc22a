"""Kernels on a GPU, called with torch's tensors and queued in torch's stream."""

import functools
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from evorun.compiler.cache import Kernel
from evorun.compiler.target import argument_types
from evorun.support.errors import require_extra


def load_gpu_kernel(device: str, build: Callable[..., Kernel], *arguments: Any) -> Kernel:
    """`build(*arguments)` takes a thread's number first; the result takes the number of threads in its place."""
    return _load(device, build, pickle.dumps(arguments))


@functools.lru_cache(maxsize=32)
def _load(device: str, build: Callable[..., Kernel], pickled: bytes) -> Kernel:
    require_extra("cuda", "numba_cuda")
    import torch

    from evorun.compiler.launcher import Launcher

    arguments = pickle.loads(pickled)
    _, *kinds = argument_types(build(*arguments))
    dtypes = [None if kind is int else getattr(torch, np.dtype(kind).name) for kind in kinds]
    with torch.cuda.device(device):
        launcher = Launcher(build, arguments, len(kinds))

    def word(value: Any, dtype: Any) -> int:
        if dtype is None:
            return int(value)
        if (str(value.device), value.dtype, value.is_contiguous()) != (device, dtype, True):
            raise TypeError(f"{build.__name__} needs a contiguous tensor of {dtype} on {device}")
        return int(value.data_ptr())

    def launch(threads: int, *values: Any) -> None:
        words = tuple(word(value, dtype) for value, dtype in zip(values, dtypes, strict=True))
        with torch.cuda.device(device):
            launcher.queue(torch.cuda.current_stream().cuda_stream, threads, words)

    return launch
