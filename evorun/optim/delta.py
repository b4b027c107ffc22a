"""Adam-delta: Adam (Kingma and Ba 2015, end of section 2) that returns the increment. Not Adadelta."""

import math
from typing import Any

import torch
from torch import Tensor

from evorun.compiler.cache import load_kernel
from evorun.compute.threads import split_over_threads
from evorun.config.options import Decay, Flag, Limit, NonNegative, Positive, checked
from evorun.optim.base import TensorwiseOptimizer
from evorun.optim.delta_kernel import WIDTH, adam_delta_kernel

FUSED_FROM = 2**17  # elements; smaller tensors gain too little to be worth a compilation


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
        _add_increment(increment, grad, m, v, step, {"lr": lr, "betas": betas, "eps": eps, "nesterov": nesterov})
    return increment


class AdamDelta(TensorwiseOptimizer):
    """Adds `adam_delta`'s increment. Unlike in `torch.optim.Adam`, `eps` meets v before its bias correction."""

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

    def _update(self, parameter: Tensor, grad: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        if "step" not in state:
            state.update(step=0, exp_avg=torch.zeros_like(parameter), exp_avg_sq=torch.zeros_like(parameter))
        state["step"] += 1
        _add_increment(parameter, grad, state["exp_avg"], state["exp_avg_sq"], state["step"], group)


def _add_increment(target: Tensor, grad: Tensor, m: Tensor, v: Tensor, step: int, options: dict[str, Any]) -> None:
    (beta1, beta2), eps, nesterov = options["betas"], options["eps"], options["nesterov"]
    step_size = options["lr"] * math.sqrt(1 - beta2**step) / (1 - beta1**step)
    tensors = [grad, m, v, target]

    if _can_fuse(tensors):
        arrays = [tensor.detach().view(-1).numpy() for tensor in tensors]
        kernel = load_kernel(adam_delta_kernel, str(arrays[0].dtype), nesterov)
        vectors = grad.numel() // WIDTH
        split_over_threads(
            lambda start, stop: kernel(*arrays, start, stop, step_size, beta1, beta2, eps),
            vectors,
            torch.get_num_threads(),
        )
        # The elements left over go the ordinary way, which also tells autograd that the tensors changed.
        grad, m, v, target = (tensor.view(-1)[vectors * WIDTH :] for tensor in tensors)

    m.lerp_(grad, 1 - beta1)
    v.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
    direction = m.lerp(grad, 1 - beta1) if nesterov else m
    target.addcdiv_(direction, v.sqrt().add_(eps), value=-step_size)


def _can_fuse(tensors: list[Tensor]) -> bool:
    first = tensors[0]
    return (
        first.numel() >= FUSED_FROM
        and first.dtype in (torch.float32, torch.float64)
        and all(t.is_cpu and t.is_contiguous() and (t.dtype, t.shape) == (first.dtype, first.shape) for t in tensors)
    )
