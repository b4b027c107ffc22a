"""Ranger: RAdam (Liu et al. 2020) inside Lookahead (Zhang et al. 2019).

Optional parts: AdaBelief (Zhuang et al. 2020), gradient centralisation (Yong et al. 2020), decoupled
weight decay (Loshchilov and Hutter 2019) and weight averaging (Izmailov et al. 2018).
"""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor

from evorun.config.options import Count, Decay, Flag, Fraction, NonNegative, Positive, checked
from evorun.optim.base import TensorwiseOptimizer


class Ranger(TensorwiseOptimizer):
    """With `rectified` and `lookahead` off, this is Adam."""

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
        if not any(group["swa"] for group in self.param_groups):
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

    def _update(self, parameter: Tensor, grad: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        if "step" not in state:
            state.update(step=0, exp_avg=torch.zeros_like(parameter), exp_avg_sq=torch.zeros_like(parameter))
        if group["lookahead"] and "slow" not in state:
            state["slow"] = parameter.detach().clone()
        state["step"] += 1

        if group["weight_decay"] and group["decoupled_weight_decay"]:
            parameter.mul_(1 - group["lr"] * group["weight_decay"])
        elif group["weight_decay"]:
            grad = grad.add(parameter, alpha=group["weight_decay"])
        if group["gradient_centralization"] and math.prod(grad.shape[1:]) > 1:  # a row of one would become zero
            grad = grad - grad.mean(dim=tuple(range(1, grad.ndim)), keepdim=True)

        _update_moments(grad, state, group)
        _descend(parameter, state, group)

        if group["lookahead"] and state["step"] % group["lookahead_steps"] == 0:
            parameter.copy_(state["slow"].lerp_(parameter, group["lookahead_alpha"]))
        if group["swa"]:
            if "average" not in state:
                state.update(average=parameter.detach().clone(), averaged_steps=0)
            state["averaged_steps"] += 1
            state["average"].lerp_(parameter, 1 / state["averaged_steps"])


def with_average_if_kept(optimizer: torch.optim.Optimizer) -> AbstractContextManager[None]:
    if isinstance(optimizer, Ranger) and any(group["swa"] for group in optimizer.param_groups):
        return optimizer.averaged_parameters()
    return nullcontext()


def _update_moments(grad: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
    beta1, beta2 = group["betas"]
    mean = state["exp_avg"].lerp_(grad, 1 - beta1)
    surprise = grad - mean if group["adabelief"] else grad
    state["exp_avg_sq"].mul_(beta2).addcmul_(surprise, surprise, value=1 - beta2)
    if group["adabelief"]:
        state["exp_avg_sq"].add_(group["eps"])


def _descend(parameter: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
    (beta1, beta2), step, eps = group["betas"], state["step"], group["eps"]
    mean, square = state["exp_avg"], state["exp_avg_sq"]
    rate, correction = group["lr"] / (1 - beta1**step), 1 - beta2**step
    if not group["rectified"]:
        parameter.addcdiv_(mean, (square / correction).sqrt_().add_(eps), value=-rate)
        return
    rho_limit = 2 / (1 - beta2) - 1
    rho = rho_limit - 2 * step * beta2**step / correction
    if rho > 5:
        rectifier = (rho - 4) * (rho - 2) * rho_limit / ((rho_limit - 4) * (rho_limit - 2) * rho)
        parameter.addcdiv_(mean, square.sqrt().add_(eps), value=-rate * math.sqrt(rectifier * correction))
    else:  # too few steps for the variance to be trusted
        parameter.sub_(mean, alpha=rate)


@torch.no_grad()
def _assign(values: dict[Tensor, Tensor]) -> None:
    for parameter, value in values.items():
        parameter.copy_(value)
