"""ClipUp (Toklu et al. 2020): momentum on the unit gradient, with a limit on the speed."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from evorun.config.options import Decay, NonNegative, Positive, checked
from evorun.optim.base import TensorwiseOptimizer, Work


class ClipUp(TensorwiseOptimizer):
    """Lengths are taken over a whole parameter group. `max_speed` is twice the current `lr` unless given."""

    @checked
    def __init__(
        self, params: Any, lr: NonNegative = 0.05, momentum: Decay = 0.9, max_speed: Positive | None = None
    ) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum, "max_speed": max_speed})

    def _update_group(self, work: Work, group: dict[str, Any]) -> None:
        if not work:
            return
        steepness = _length(grad for _, grad, _ in work)
        push = torch.where(steepness > 0, group["lr"] / steepness, 0.0)
        velocities = [state.setdefault("velocity", torch.zeros_like(p)) for p, _, state in work]
        for velocity, (_, grad, _) in zip(velocities, work, strict=True):
            velocity.mul_(group["momentum"]).add_(grad.double() * push)
        speed, limit = _length(velocities), group["max_speed"] or 2 * group["lr"]
        brake = torch.where(speed > limit, limit / speed, 1.0)
        for velocity, (parameter, _, _) in zip(velocities, work, strict=True):
            parameter.sub_(velocity.mul_(brake))


def _length(tensors: Iterable[Tensor]) -> Tensor:
    """A tensor, so that a GPU need not stop and send it."""
    return torch.stack([tensor.double().square().sum() for tensor in tensors]).sum().sqrt()
