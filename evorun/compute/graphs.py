"""On a GPU, launching a small operation takes longer than doing it. A CUDA graph launches hundreds as one."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")


class Replayer:
    """Calls a function that only queues work on a GPU, and from the second call on replays what it queued.

    All that changes between calls must be in the arguments: tensors, numbers, and records marked as `varying`.
    Numbers reach the function as tensors. With any other argument it is simply called.
    """

    def __init__(self) -> None:
        self._graphs: dict[Any, tuple[list[Tensor], Any, Any] | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Replayer, ()

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        if not torch.cuda.is_initialized():
            return function(*arguments)
        values: list[Any] = []
        form = function.__name__, _form(arguments, values)
        if not all(isinstance(value, int | float) or getattr(value, "is_cuda", False) for value in values):
            return function(*arguments)
        if not (recorded := self._graphs.get(form)):
            device = next(value.device for value in values if isinstance(value, Tensor))
            own, inputs = _mapped(arguments, lambda value: _own_tensor(value, device)), list[Tensor]()
            if form not in self._graphs:  # this call also loads the kernels, which a recording cannot
                self._graphs[form] = None
                return function(*own)
            _form(own, inputs)
            recorded = self._graphs[form] = inputs, *record(lambda: function(*own), device)
        inputs, graph, result = recorded
        for tensor, value in zip(inputs, values, strict=True):
            tensor.copy_(value) if isinstance(value, Tensor) else tensor.fill_(value)
        graph.replay()
        copied: Result = _mapped(result, Tensor.clone)
        return copied


def _own_tensor(value: Any, device: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value.clone()
    return torch.full((), value, dtype=torch.int64 if isinstance(value, int) else torch.float64, device=device)


def _form(value: Any, values: list[Any]) -> Any:
    """What a recording depends on. The rest is added to `values`."""
    if type(value) is tuple:
        return tuple(_form(part, values) for part in value)
    if varying := vars(type(value)).get("varying"):
        fields = ((name, getattr(value, name)) for name in type(value).__annotations__)
        return type(value), *(_form(field, values) if name in varying else field for name, field in fields)
    values.append(value)
    return (value.shape, value.dtype) if isinstance(value, Tensor) else type(value)


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) is tuple:
        return tuple(_mapped(part, change) for part in value)
    if varying := vars(type(value)).get("varying"):
        changed = {name: _mapped(getattr(value, name), change) for name in varying}
        return dataclasses.replace(value, **changed) if hasattr(value, "__dict__") else value._replace(**changed)
    return change(value)


def record(work: Callable[[], Any], device: Any) -> tuple[Any, Any]:
    """Not by `torch.cuda.graph`, which first collects garbage."""
    torch.cuda.empty_cache()  # a graph has memory of its own
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.device(device), torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            return graph, work()
        finally:
            graph.capture_end()
