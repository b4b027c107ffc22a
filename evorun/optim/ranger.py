"""Ranger: RAdam (Liu et al. 2020) inside Lookahead (Zhang et al. 2019).

Optional parts: AdaBelief (Zhuang et al. 2020), gradient centralisation (Yong et al. 2020), decoupled
weight decay (Loshchilov and Hutter 2019) and weight averaging (Izmailov et al. 2018).
"""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeGuard

import torch
from torch import Tensor

from evorun.config.options import Count, Decay, Flag, Fraction, NonNegative, Positive, checked
from evorun.optim.base import TensorwiseOptimizer, Work
from evorun.optim.fused import FUSED_FROM, Move, can_fuse, fused_step


class Ranger(TensorwiseOptimizer):
    """With `rectified` and `lookahead` off, this is Adam."""

    fuses = True
    _average_is_in = False

    @checked
    def __init__(
        self,
        params: Any,
        lr: NonNegative = 1e-3,
        betas: tuple[Decay, Decay] = (0.9, 0.999),
        eps: Positive = 1e-8,
        weight_decay: NonNegative = 0.0,
        decoupled_weight_decay: Flag = False,
        rectified: Flag = True,
        lookahead: Flag = True,
        lookahead_steps: Count = 6,
        lookahead_alpha: Fraction = 0.5,
        adabelief: Flag = False,
        gradient_centralization: Flag = False,
        swa: Flag = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "decoupled_weight_decay": decoupled_weight_decay,
            "rectified": rectified,
            "lookahead": lookahead,
            "lookahead_steps": lookahead_steps,
            "lookahead_alpha": lookahead_alpha,
            "adabelief": adabelief,
            "gradient_centralization": gradient_centralization,
            "swa": swa,
        }
        super().__init__(params, defaults)

    @contextmanager
    def averaged_parameters(self) -> Iterator[None]:
        """Swap in the mean of the parameters over all steps so far, and swap it out afterwards."""
        if not keeps_average(self):
            raise RuntimeError("no average is kept: make the optimizer with swa=True")
        self._refuse_while_averaged()
        averaged = {parameter: state["average"] for parameter, state in self.state.items() if "average" in state}
        originals = {parameter: parameter.detach().clone() for parameter in averaged}
        self._average_is_in = True
        try:
            _assign(averaged)
            yield
        finally:
            _assign(originals)
            self._average_is_in = False

    def _refuse_while_averaged(self) -> None:
        if self._average_is_in:
            raise RuntimeError("the average is swapped in: leave averaged_parameters() first")

    def step(self, closure: Callable[[], float] | None = None) -> float | None:  # type: ignore[override]
        self._refuse_while_averaged()
        return super().step(closure)

    def _update_group(self, work: Work, group: dict[str, Any]) -> None:
        """Tensors that have taken as many steps move together, which on a GPU is one launch for each operation."""
        by_step, is_large = dict[int, Work](), sum(grad.numel() for _, grad, _ in work) >= FUSED_FROM
        for parameter, grad, state in work:
            _count_step(parameter, state, group)
            by_step.setdefault(state["step"], []).append((parameter, _prepared(parameter, grad, group), state))
        for step, alike in by_step.items():
            move, unfused = _move_of(step, group), []
            names = ["exp_avg", "exp_avg_sq", *["slow"] * (move.slow_share >= 0)]
            for parameter, grad, state in alike:
                means, squares, *slow = map(state.__getitem__, names)
                tensors = [grad, means, squares, parameter, *slow]
                if is_large and can_fuse(tensors):
                    fused_step(tensors, move)
                else:
                    unfused.append(tensors)
            if unfused:
                _step_together(move, *map(list, zip(*unfused, strict=True)))
        for parameter, _, state in work if group["swa"] else ():
            if "average" not in state:
                state.update(average=parameter.detach().clone(), averaged_steps=0)
            state["averaged_steps"] += 1
            state["average"].lerp_(parameter, 1 / state["averaged_steps"])


def keeps_average(optimizer: torch.optim.Optimizer) -> TypeGuard[Ranger]:
    return isinstance(optimizer, Ranger) and any(group["swa"] for group in optimizer.param_groups)


def with_average_if_kept(optimizer: torch.optim.Optimizer) -> AbstractContextManager[None]:
    return optimizer.averaged_parameters() if keeps_average(optimizer) else nullcontext()


def _count_step(parameter: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
    if "step" not in state:
        state.update(step=0, exp_avg=torch.zeros_like(parameter), exp_avg_sq=torch.zeros_like(parameter))
    if group["lookahead"] and "slow" not in state:
        state["slow"] = parameter.detach().clone()
    state["step"] += 1


def _prepared(parameter: Tensor, grad: Tensor, group: dict[str, Any]) -> Tensor:
    """The gradient to follow. Decoupled decay shrinks the parameter instead."""
    if group["weight_decay"] and group["decoupled_weight_decay"]:
        parameter.mul_(1 - group["lr"] * group["weight_decay"])
    elif group["weight_decay"]:
        grad = grad.add(parameter, alpha=group["weight_decay"])
    if group["gradient_centralization"] and math.prod(grad.shape[1:]) > 1:  # a row of one would become zero
        grad = grad - grad.mean(dim=tuple(range(1, grad.ndim)), keepdim=True)
    return grad


def _move_of(step: int, group: dict[str, Any]) -> Move:
    beta1, beta2 = group["betas"]
    rate, correction = group["lr"] / (1 - beta1**step), 1 - beta2**step
    root_scale = correction**-0.5
    if group["rectified"]:
        rho_limit = 2 / (1 - beta2) - 1
        rho = rho_limit - 2 * step * beta2**step / correction
        root_scale = float(rho > 5)  # else too few steps have been taken for the variance to be trusted
        if root_scale:
            rate *= math.sqrt(
                (rho - 4) * (rho - 2) * rho_limit / ((rho_limit - 4) * (rho_limit - 2) * rho) * correction
            )
    slow_share = group["lookahead_alpha"] if group["lookahead"] and step % group["lookahead_steps"] == 0 else -1.0
    return Move(beta1, beta2, group["eps"], rate, root_scale, adabelief=group["adabelief"], slow_share=slow_share)


def _step_together(move: Move, *tensors: list[Tensor]) -> None:
    """As `fused_step`, with a list in place of each tensor."""
    grads, means, squares, parameters, *slow = tensors
    torch._foreach_lerp_(means, grads, 1 - move.beta1)
    surprises = torch._foreach_sub(grads, means) if move.adabelief else grads
    torch._foreach_mul_(squares, move.beta2)
    torch._foreach_addcmul_(squares, surprises, surprises, 1 - move.beta2)
    if move.adabelief:
        torch._foreach_add_(squares, move.eps)
    if move.root_scale:
        roots = torch._foreach_sqrt(squares)
        if move.root_scale != 1:
            torch._foreach_mul_(roots, move.root_scale)
        torch._foreach_add_(roots, move.eps)
        torch._foreach_addcdiv_(parameters, means, roots, -move.rate)
    else:
        torch._foreach_sub_(parameters, means, alpha=move.rate)
    if slow:
        torch._foreach_lerp_(slow[0], parameters, move.slow_share)
        torch._foreach_copy_(parameters, slow[0])


@torch.no_grad()
def _assign(values: dict[Tensor, Tensor]) -> None:
    for parameter, value in values.items():
        parameter.copy_(value)
