"""A convolutional policy for images."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from evorun.config.options import MAX_LAYERS, Positive, Size
from evorun.networks.mlp import neutral_output
from evorun.support.errors import UsageError

_MAX_COLOURS = 4


class Conv(nn.Module):
    """`layers` lists [channels, kernel size, stride]. Images may be [H, W], [C, H, W] or, in colour, [H, W, C]."""

    def __init__(
        self,
        input_shape: Sequence[int],
        outputs: int,
        layers: Annotated[list[tuple[Size, Size, Size]], Field(max_length=MAX_LAYERS)],
        dense: Size,
        input_scale: Positive,
    ) -> None:
        super().__init__()
        if len(input_shape) not in (2, 3):
            raise UsageError(f"policy=conv needs images, but observations have the shape {input_shape}. Use mlp.")
        self._shape, self._input_scale = (1, *input_shape)[-3:], input_scale
        self._colours_last = self._shape[2] <= _MAX_COLOURS < self._shape[0]
        channels, height, width = (self._shape[axis] for axis in ((2, 0, 1) if self._colours_last else (0, 1, 2)))
        modules: list[nn.Module] = []
        for filters, kernel, stride in layers:
            if kernel > min(height, width):
                raise UsageError(f"policy.layers has a kernel of {kernel} for a {height}×{width} image. Shrink it.")
            modules += [nn.Conv2d(channels, filters, kernel, stride), nn.ReLU()]
            channels, height, width = filters, (height - kernel) // stride + 1, (width - kernel) // stride + 1
        modules += [nn.Flatten(), nn.Linear(channels * height * width, dense), nn.ReLU()]
        self.body = nn.Sequential(*modules, neutral_output(dense, outputs))

    def forward(self, images: Tensor) -> Tensor:
        images = images.reshape(-1, *self._shape) * self._input_scale
        outputs: Tensor = self.body(images.permute(0, 3, 1, 2) if self._colours_last else images)
        return outputs
