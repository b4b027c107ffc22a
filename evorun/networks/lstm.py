"""A recurrent policy."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from evorun.config.options import Size
from evorun.networks.mlp import neutral_output


class LSTM(nn.Module):
    """One LSTM cell and a linear output. Its state is the cell's output and memory, side by side."""

    def __init__(self, input_shape: Sequence[int], outputs: int, units: Size) -> None:
        super().__init__()
        self.state_size = 2 * units
        self.gates = nn.Linear(math.prod(input_shape) + units, 4 * units)
        self.output = neutral_output(units, outputs)

    def forward(self, observation: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        shown, memory = state.chunk(2, dim=1)
        write, keep, news, show = self.gates(torch.cat([observation.flatten(1), shown], dim=1)).chunk(4, dim=1)
        memory = keep.sigmoid() * memory + write.sigmoid() * news.tanh()
        shown = show.sigmoid() * memory.tanh()
        return self.output(shown), torch.cat([shown, memory], dim=1)
