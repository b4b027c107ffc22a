"""Adam-delta: Adam (Kingma and Ba 2015, end of section 2) that returns the increment. Not Adadelta."""

import math
from typing import Any

import torch
from torch import Tensor

from evorun.config.options import Decay, Flag, Limit, NonNegative, Positive, checked
from evorun.optim.base import TensorwiseOptimizer, Work
from evorun.optim.fused import FUSED_FROM, Move, can_fuse, fused_step


@checked
def adam_delta(
    grad: Tensor,
    m: Tensor,
    v: Tensor,
    step: Limit,
    lr: NonNegative = 1e-3,
    betas: tuple[Decay, Decay] = (0.9, 0.999),
    eps: Positive = 1e-8,
    nesterov: Flag = False,
) -> Tensor:
    """Update the moments `m` and `v` in place, and return what to add to the parameters. `step` is from 1."""
    if not grad.shape == m.shape == v.shape:
        raise ValueError(f"grad, m and v must have one shape, not {grad.shape}, {m.shape} and {v.shape}")
    with torch.no_grad():
        grad = grad.to(m.dtype)  # a gradient of half precision needs float32 moments, which do not stall
        increment = torch.zeros_like(grad)
        options = {"lr": lr, "betas": betas, "eps": eps, "nesterov": nesterov}
        _add_increment(increment, grad, m, v, step, options, grad.numel() >= FUSED_FROM)
    return increment


class AdamDelta(TensorwiseOptimizer):
    """Adds `adam_delta`'s increment. Unlike in `torch.optim.Adam`, `eps` meets v before its bias correction."""

    fuses = True

    @checked
    def __init__(
        self,
        params: Any,
        lr: NonNegative = 1e-3,
        betas: tuple[Decay, Decay] = (0.9, 0.999),
        eps: Positive = 1e-8,
        nesterov: Flag = False,
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "nesterov": nesterov})

    def _update_group(self, work: Work, group: dict[str, Any]) -> None:
        is_large = sum(grad.numel() for _, grad, _ in work) >= FUSED_FROM
        for parameter, grad, state in work:
            if "step" not in state:
                state.update(step=0, exp_avg=torch.zeros_like(parameter), exp_avg_sq=torch.zeros_like(parameter))
            state["step"] += 1
            _add_increment(parameter, grad, state["exp_avg"], state["exp_avg_sq"], state["step"], group, is_large)


def _add_increment(
    target: Tensor, grad: Tensor, m: Tensor, v: Tensor, step: int, options: dict[str, Any], is_large: bool
) -> None:
    (beta1, beta2), eps, nesterov = options["betas"], options["eps"], options["nesterov"]
    step_size = options["lr"] * math.sqrt(1 - beta2**step) / (1 - beta1**step)
    if is_large and can_fuse(tensors := [grad, m, v, target]):
        fused_step(tensors, Move(beta1, beta2, eps, step_size, nesterov=nesterov))
        return
    m.lerp_(grad, 1 - beta1)
    v.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
    direction = m.lerp(grad, 1 - beta1) if nesterov else m
    target.addcdiv_(direction, v.sqrt().add_(eps), value=-step_size)
