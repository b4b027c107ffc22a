"""The torch form of the policy network."""

import math

import torch
from torch import nn

from evorun.policies.architecture import LAYER_NORM_EPS, Architecture

_ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "softsign": nn.Softsign}


class MLP(nn.Sequential):
    """Linear when it has no hidden layers. The last layer starts at zero, so the first policy is neutral."""

    def __init__(self, architecture: Architecture, key: int = 0) -> None:
        generator = torch.Generator().manual_seed(key)
        *hidden, last = architecture.layers()
        modules: list[nn.Module] = []
        for layer in hidden:
            weight = torch.randn(layer.outputs, layer.inputs, generator=generator) / math.sqrt(layer.inputs)
            modules.append(_linear(weight))
            if layer.normalized:
                modules.append(nn.LayerNorm(layer.outputs, eps=LAYER_NORM_EPS))
            modules.append(_ACTIVATIONS[architecture.activation]())
        super().__init__(*modules, _linear(torch.zeros(last.outputs, last.inputs)))


def _linear(weight: torch.Tensor) -> nn.Linear:
    linear = nn.Linear(weight.shape[1], weight.shape[0])
    linear.load_state_dict({"weight": weight, "bias": torch.zeros(len(weight))})
    return linear
