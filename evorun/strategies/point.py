"""A bare vector in place of a model."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class Point(nn.Module):
    """A tensor that requires a gradient, as an optimizer's does, is moved in place. Anything else is copied."""

    x: Tensor

    def __init__(self, values: Any) -> None:
        super().__init__()
        if not (isinstance(values, Tensor) and values.requires_grad):
            copy = values.clone() if isinstance(values, Tensor) else torch.from_numpy(np.array(values, float))
            values = nn.Parameter(copy if copy.is_floating_point() else copy.double())
        if values.ndim != 1 or not len(values) or not values.isfinite().all():
            raise ValueError(f"a start must be a module or a vector of finite numbers, and not {values.detach()}")
        self._parameters["x"] = values


def as_module(model: Any) -> nn.Module:
    return model if isinstance(model, nn.Module) else Point(model)
