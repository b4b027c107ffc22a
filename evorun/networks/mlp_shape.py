"""The shapes of networks, and where each of an MLP's layers lies in its flat parameter vector."""

import math
from itertools import pairwise
from typing import Any, Literal, NamedTuple

Activation = Literal["tanh", "relu", "softsign"]
LAYER_NORM_EPS = 1e-5


class Layer(NamedTuple):
    """In torch's order: weights by output neuron, biases, then layer norm's gains and offsets."""

    inputs: int
    outputs: int
    normalized: bool
    weight_at: int
    bias_at: int
    end: int


class Architecture(NamedTuple):
    inputs: int
    hidden: tuple[int, ...]
    outputs: int
    activation: Activation = "tanh"
    layer_norm: bool = False

    def layers(self) -> list[Layer]:
        layers, end = [], 0
        for index, (inputs, outputs) in enumerate(pairwise((self.inputs, *self.hidden, self.outputs))):
            normalized = self.layer_norm and index < len(self.hidden)
            weight_at, bias_at = end, end + inputs * outputs
            end = bias_at + outputs * (3 if normalized else 1)
            layers.append(Layer(inputs, outputs, normalized, weight_at, bias_at, end))
        return layers

    @property
    def size(self) -> int:
        return self.layers()[-1].end


class ModuleSpec(NamedTuple):
    """Any other network: the torch module `target(input_shape, outputs, **options)`, of `size` parameters."""

    target: str
    options: dict[str, Any]
    input_shape: tuple[int, ...]
    outputs: int
    size: int

    @property
    def inputs(self) -> int:
        return math.prod(self.input_shape)
