"""Gradient descent with momentum, as `torch.optim.SGD` but without its slow first use."""

from typing import Any

import torch
from torch import Tensor

from evorun.config.options import Decay, NonNegative, checked
from evorun.optim.base import TensorwiseOptimizer


class SGD(TensorwiseOptimizer):
    @checked
    def __init__(
        self, params: Any, lr: NonNegative = 1e-3, momentum: Decay = 0.0, weight_decay: NonNegative = 0.0
    ) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    def _update(self, parameter: Tensor, grad: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        if group["weight_decay"]:
            grad = grad.add(parameter, alpha=group["weight_decay"])
        if group["momentum"]:
            velocity = state.setdefault("momentum_buffer", torch.zeros_like(parameter))
            grad = velocity.mul_(group["momentum"]).add_(grad)
        parameter.sub_(grad, alpha=group["lr"])
