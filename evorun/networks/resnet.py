"""A small residual convolutional network for boards."""

from collections.abc import Sequence
from typing import Annotated

from torch import Tensor, nn

from evorun.config.options import MAX_LAYERS, Size, Whole, sized
from evorun.networks.mlp import neutral_output
from evorun.support.errors import UsageError

_HEAD_CHANNELS = 4


class _Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        # Starting as the identity keeps it trainable without batch norm, which would tie a batch's rows together.
        nn.init.zeros_(self.second.weight)

    def forward(self, planes: Tensor) -> Tensor:
        return (planes + self.second(self.first(planes).relu())).relu()


class ResNet(nn.Sequential):
    def __init__(
        self, input_shape: Sequence[int], outputs: int, channels: Size, blocks: Annotated[Whole, sized(MAX_LAYERS)]
    ) -> None:
        if len(input_shape) != 3:
            raise UsageError(f"policy=resnet needs planes, but observations have the shape {input_shape}. Use mlp.")
        planes, height, width = input_shape
        super().__init__(
            nn.Conv2d(planes, channels, 3, padding=1),
            nn.ReLU(),
            *(_Block(channels) for _ in range(blocks)),
            nn.Conv2d(channels, _HEAD_CHANNELS, 1),
            nn.LeakyReLU(),
            nn.Flatten(),
            neutral_output(_HEAD_CHANNELS * height * width, outputs),
        )

    def forward(self, planes: Tensor) -> Tensor:
        """With a cell's channels side by side in memory, a CPU's convolutions are up to three times as fast."""
        outputs: Tensor = super().forward(planes.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2))
        return outputs
