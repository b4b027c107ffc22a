"""What our optimizers share: closures, parameter groups, and skipping tensors without a gradient."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

Work = list[tuple[Tensor, Tensor]]  # parameters and their gradients


class TensorwiseOptimizer(Optimizer):
    # torch wraps these only to hide them from torch.compile, and the wrapper's first call spends over
    # a second importing torch._dynamo: longer than many whole runs take.
    add_param_group = inspect.unwrap(Optimizer.add_param_group)
    load_state_dict = inspect.unwrap(Optimizer.load_state_dict)
    state_dict = inspect.unwrap(Optimizer.state_dict)
    zero_grad = inspect.unwrap(Optimizer.zero_grad)

    def step(self, closure: Callable[[], float] | None = None) -> float | None:  # type: ignore[override]
        with torch.enable_grad():
            loss = closure() if closure else None
        work = [[(p, p.grad) for p in group["params"] if p.grad is not None] for group in self.param_groups]
        if any(grad.is_sparse or grad.is_complex() for pairs in work for _, grad in pairs):
            raise RuntimeError(f"{type(self).__name__} supports neither sparse nor complex gradients")
        with torch.no_grad():
            for pairs, group in zip(work, self.param_groups, strict=True):
                self._update_group(pairs, group)
        return loss

    def _update_group(self, work: Work, group: dict[str, Any]) -> None:
        for parameter, grad in work:
            self._update(parameter, grad, self.state[parameter], group)

    def _update(self, parameter: Tensor, grad: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        """Move one tensor. `state` is empty the first time, and `grad` must stay as it is."""
        raise NotImplementedError
