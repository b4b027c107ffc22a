"""A network for boards that suits a CPU: the same features of every small window, and an MLP on those."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from evorun.config.options import MAX_LAYERS, Flag, Size
from evorun.networks.mlp import MLP
from evorun.support.errors import UsageError


class Cut(nn.Module):
    """[batch, planes, height, width] as [batch, windows, a window's cells in all planes]."""

    places: Tensor

    def __init__(self, input_shape: Sequence[int], side: int) -> None:
        super().__init__()
        numbers = torch.arange(math.prod(input_shape)).view(*input_shape)
        windows = numbers.unfold(1, min(side, input_shape[1]), 1).unfold(2, min(side, input_shape[2]), 1)
        self.register_buffer("places", windows.permute(1, 2, 0, 3, 4).flatten(2).flatten(0, 1), persistent=False)

    def forward(self, planes: Tensor) -> Tensor:
        return planes.flatten(1).index_select(1, self.places.flatten()).unflatten(1, self.places.shape)


class Windows(nn.Sequential):
    def __init__(
        self,
        input_shape: Sequence[int],
        outputs: int,
        side: Size,
        features: Size,
        hidden: Annotated[list[Size], Field(max_length=MAX_LAYERS)],
        activation: Literal["tanh", "relu", "softsign"],
        layer_norm: Flag,
    ) -> None:
        if len(input_shape) != 3:
            raise UsageError(f"policy=windows needs planes, but observations have the shape {input_shape}. Use mlp.")
        cut = Cut(input_shape, side)
        windows, cells = cut.places.shape
        _, *of_window, _ = MLP([cells], 1, [features], activation, layer_norm)
        super().__init__(cut, *of_window, *MLP([windows, features], outputs, hidden, activation, layer_norm))
