"""The torch form of the default policy network."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import nn

from evorun.config.options import MAX_LAYERS, Flag, Size
from evorun.networks.mlp_network import LAYER_NORM_EPS

_ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "softsign": nn.Softsign}


class MLP(nn.Sequential):
    """Linear when it has no hidden layers."""

    def __init__(
        self,
        input_shape: Sequence[int],
        outputs: int,
        hidden: Annotated[list[Size], Field(max_length=MAX_LAYERS)],
        activation: Literal["tanh", "relu", "softsign"],
        layer_norm: Flag,
    ) -> None:
        sizes = [math.prod(input_shape), *hidden]
        weights = [torch.randn(size, inputs) / math.sqrt(inputs) for inputs, size in pairwise(sizes)]
        modules: list[nn.Module] = [nn.Flatten()]
        for weight in weights:
            modules.append(_linear(weight))
            if layer_norm:
                modules.append(nn.LayerNorm(len(weight), eps=LAYER_NORM_EPS))
            modules.append(_ACTIVATIONS[activation]())
        super().__init__(*modules, neutral_output(sizes[-1], outputs))


def neutral_output(inputs: int, outputs: int) -> nn.Linear:
    """A last layer of zeros, so that the first policy prefers nothing."""
    return _linear(torch.zeros(outputs, inputs))


def _linear(weight: torch.Tensor) -> nn.Linear:
    linear = nn.Linear(weight.shape[1], weight.shape[0])
    linear.load_state_dict({"weight": weight, "bias": torch.zeros(len(weight))})
    return linear
