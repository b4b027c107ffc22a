"""A policy that acts one observation at a time, in NumPy: torch would cost more than most `env.step`s."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space

from evorun.policies.architecture import LAYER_NORM_EPS, Architecture
from evorun.policies.normalizer import CLIP, Normalizer
from evorun.policies.spaces import Vector, action_decoder, observation_encoder

_ACTIVATIONS: dict[str, Callable[[Vector], Vector]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
}
_LOWEST, _HIGHEST = np.array(-CLIP, np.float32), np.array(CLIP, np.float32)


@dataclass(frozen=True)
class PolicySpec:
    """All that a policy is, except what it learns."""

    observation_space: Space[Any]
    action_space: Space[Any]
    architecture: Architecture
    normalize: bool


class Policy:
    def __init__(self, spec: PolicySpec, parameters: Vector, normalizer: Normalizer) -> None:
        self.spec, self.normalizer = spec, normalizer
        self.encode = observation_encoder(spec.observation_space)
        self._decode = action_decoder(spec.action_space).decode
        self._activate = _ACTIVATIONS[spec.architecture.activation]
        self.load(parameters)

    def load(self, parameters: Vector) -> None:
        self.parameters = parameters
        # Copies, because a BLAS may round differently for data at another alignment.
        self._layers = [
            (
                parameters[layer.weight_at : layer.bias_at].reshape(layer.outputs, layer.inputs).copy(),
                *parameters[layer.bias_at : layer.end].reshape(-1, layer.outputs),
            )
            for layer in self.spec.architecture.layers()
        ]

    def reset(self) -> None:
        """Call at the start of each episode. An MLP has nothing to forget."""

    def act(self, observation: Any) -> Any:
        """The action, as Gymnasium takes it, for an observation as Gymnasium gives it."""
        return self.act_on_centred(self.encode(observation) - self.normalizer.shift)

    def act_on_centred(self, centred: Vector) -> Any:
        if self.spec.normalize:
            centred = np.minimum(np.maximum(centred * self.normalizer.scale, _LOWEST), _HIGHEST)
        return self._decode(self.forward(centred))

    def forward(self, signal: Vector) -> Vector:
        for weight, bias, *layer_norm in self._layers[:-1]:
            signal = weight.dot(signal) + bias
            if layer_norm:
                gain, offset = layer_norm
                signal -= signal.mean()
                signal = signal / np.sqrt((signal * signal).mean() + LAYER_NORM_EPS) * gain + offset
            signal = self._activate(signal)
        weight, bias = self._layers[-1]
        outputs: Vector = weight.dot(signal) + bias
        return outputs
