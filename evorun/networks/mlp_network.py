"""The MLP without torch, which would cost more than most `env.step`s."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evorun.networks.base import Network, OnLanes, Runner, Vector

LAYER_NORM_EPS = 1e-5
_ACTIVATIONS: dict[str, Callable[[Vector], Vector]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
}


class Layer(NamedTuple):
    """In torch's order: weights by output neuron, biases, then layer norm's gains and offsets."""

    inputs: int
    outputs: int
    normalized: bool
    weight_at: int
    bias_at: int
    end: int


class MlpNetwork(Network):
    batched_from = 1_500_000  # it runs in NumPy, and uses each weight once

    def layers(self) -> list[Layer]:
        layers, end, hidden = [], 0, self.options["hidden"]
        for index, (inputs, outputs) in enumerate(pairwise((self.inputs, *hidden, self.outputs))):
            normalized = self.options["layer_norm"] and index < len(hidden)
            weight_at, bias_at = end, end + inputs * outputs
            end = bias_at + outputs * (3 if normalized else 1)
            layers.append(Layer(inputs, outputs, normalized, weight_at, bias_at, end))
        return layers

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        return self.layers()[-1].end, 0

    @property
    def fills_lanes_alone(self) -> bool:
        return bool(self.options["hidden"]) and not self.options["layer_norm"]

    def runner(self) -> Runner:
        return _NumpyRunner(self)

    def on_lanes(self, width: int, on_gpu: bool = False) -> OnLanes:
        from evorun.networks.mlp_lanes import arranged

        return arranged(self, width, on_gpu)


class _NumpyRunner:
    def __init__(self, network: MlpNetwork) -> None:
        self._shapes, self._activate = network.layers(), _ACTIVATIONS[network.options["activation"]]

    def load(self, parameters: Vector) -> None:
        # Copies, because a BLAS may round differently for data at another alignment.
        *self._hidden, self._last = (
            (
                parameters[layer.weight_at : layer.bias_at].reshape(layer.outputs, layer.inputs).copy(),
                *parameters[layer.bias_at : layer.end].reshape(-1, layer.outputs),
            )
            for layer in self._shapes
        )

    def reset(self) -> None:
        """There is no state to forget."""

    def forward(self, signal: Vector) -> Vector:
        for weight, bias, *layer_norm in self._hidden:
            signal = weight.dot(signal) + bias
            if layer_norm:
                gain, offset = layer_norm
                signal -= signal.mean()
                signal = signal / np.sqrt((signal * signal).mean() + LAYER_NORM_EPS) * gain + offset
            signal = self._activate(signal)
        weight, bias = self._last
        outputs: Vector = weight.dot(signal) + bias
        return outputs
