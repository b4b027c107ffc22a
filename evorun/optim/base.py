"""What our optimizers share: closures, parameter groups, skipping tensors without a gradient, and half precision."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

Work = list[tuple[Tensor, Tensor, dict[str, Any]]]  # parameters, their gradients and their states
_HALF = (torch.bfloat16, torch.float16)


class TensorwiseOptimizer(Optimizer):
    """A parameter of half precision is stepped as a float32 copy, with float32 state, and holds that copy rounded.

    In its own precision, any small change is lost: to a running mean, to slow weights, or to the parameter itself.
    """

    # torch wraps these only to hide them from torch.compile, and the wrapper's first call spends over
    # a second importing torch._dynamo: longer than many whole runs take.
    add_param_group = inspect.unwrap(Optimizer.add_param_group)
    state_dict = inspect.unwrap(Optimizer.state_dict)
    zero_grad = inspect.unwrap(Optimizer.zero_grad)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        inspect.unwrap(Optimizer.load_state_dict)(self, state_dict)  # which rounds the state to its parameter's dtype
        for group, saved in zip(self.param_groups, state_dict["param_groups"], strict=True):
            for parameter, number in zip(group["params"], saved["params"], strict=True):
                for name, value in state_dict["state"].get(number, {}).items():
                    if parameter.dtype in _HALF and isinstance(value, Tensor):
                        self.state[parameter][name] = value.to(parameter.device, torch.float32, copy=True)

    def step(self, closure: Callable[[], float] | None = None) -> float | None:  # type: ignore[override]
        with torch.enable_grad():
            loss = closure() if closure else None
        work = [[(p, p.grad) for p in group["params"] if p.grad is not None] for group in self.param_groups]
        if any(grad.is_sparse or grad.is_complex() for pairs in work for _, grad in pairs):
            raise RuntimeError(f"{type(self).__name__} supports neither sparse nor complex gradients")
        with torch.no_grad():
            for pairs, group in zip(work, self.param_groups, strict=True):
                self._update_group([_widened(p, grad, self.state[p]) for p, grad in pairs], group)
                for parameter, _ in pairs:
                    if parameter.dtype in _HALF:
                        parameter.copy_(self.state[parameter]["exact"])
        return loss

    def _update_group(self, work: Work, group: dict[str, Any]) -> None:
        for parameter, grad, state in work:
            self._update(parameter, grad, state, group)

    def _update(self, parameter: Tensor, grad: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        """Move one tensor. `grad` must stay as it is."""
        raise NotImplementedError


def _widened(parameter: Tensor, grad: Tensor, state: dict[str, Any]) -> tuple[Tensor, Tensor, dict[str, Any]]:
    if parameter.dtype not in _HALF:
        return parameter, grad, state
    exact = state.get("exact", parameter).float()
    # What the user has written to the parameter since the last step counts.
    state["exact"] = exact.where(exact.to(parameter.dtype) == parameter, parameter.float())
    return state["exact"], grad.float(), state
