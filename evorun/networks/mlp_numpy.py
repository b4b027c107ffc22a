"""The MLP in NumPy, for one observation at a time: torch would cost more than most `env.step`s."""

from collections.abc import Callable

import numpy as np

from evorun.networks.mlp_shape import LAYER_NORM_EPS, Architecture
from evorun.policies.spaces import Vector

_ACTIVATIONS: dict[str, Callable[[Vector], Vector]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
}


class NumpyMLP:
    def __init__(self, architecture: Architecture) -> None:
        self._shapes, self._activate = architecture.layers(), _ACTIVATIONS[architecture.activation]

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
