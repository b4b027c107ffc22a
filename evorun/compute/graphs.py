"""On a GPU, launching a small operation takes longer than doing it. A CUDA graph launches many as one."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from evorun.compute.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Array])


def as_one_launch(function: Function) -> Function:
    """For a pure function from arrays and constants to one array. Its first argument tells the device."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Array:
        if isinstance(arguments[0], np.ndarray):
            return function(*arguments)
        forms = tuple((a.shape, a.dtype, a.device) if hasattr(a, "is_cuda") else a for a in arguments)
        return _recorded(function, forms)(*arguments)

    return cast(Function, call)


@functools.lru_cache(maxsize=16)
def _recorded(function: Callable[..., Array], forms: tuple[Any, ...]) -> Callable[..., Array]:
    import torch

    tensors = [at for at, form in enumerate(forms) if isinstance(form, tuple)]
    inputs = list(forms)
    for at in tensors:
        shape, dtype, device = forms[at]
        inputs[at] = torch.zeros(shape, dtype=dtype, device=device)
    graph, output = record(lambda: function(*inputs), inputs[0].device)

    def replay(*arguments: Any) -> Array:
        for at in tensors:
            inputs[at].copy_(arguments[at])
        graph.replay()
        return output.clone()

    return replay


def record(work: Callable[[], Array], device: Any) -> tuple[Any, Array]:
    """Not by `torch.cuda.graph`, which first collects garbage and empties the allocator's cache."""
    import torch

    work()  # which loads its kernels
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.device(device), torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            return graph, work()
        finally:
            graph.capture_end()
