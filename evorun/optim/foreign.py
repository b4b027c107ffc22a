"""Optimizers that are not ours."""

from typing import Any

import torch
from torch import nn

from evorun.support.errors import UsageError


def try_out(kind: type, model: nn.Module, options: dict[str, Any]) -> None:
    """One step on copies of the parameters, as a run takes it: with dense gradients, a rate, and no closure."""
    copies = [nn.Parameter(parameter.detach().clone()) for parameter in model.parameters()]
    for copy in copies:
        copy.grad = torch.ones_like(copy)
    try:
        optimizer = kind(copies, **options)
        optimizer.step()
        float(optimizer.defaults["lr"])
    except Exception as error:
        reason = f"{type(error).__name__}: {' '.join(str(error).split())}"
        raise UsageError(f"The optimizer {kind.__name__} cannot step ({reason}). Change it or its options.") from error
