"""A policy that acts one observation at a time: normalizer, network and the mapping to actions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from gymnasium import Space

from evorun.networks.mlp_numpy import NumpyMLP
from evorun.networks.mlp_shape import Architecture, ModuleSpec
from evorun.policies.masks import MASK_KEY
from evorun.policies.normalizer import CLIP, Normalizer, made_finite
from evorun.policies.spaces import Vector, action_decoder, observation_encoder
from evorun.support.errors import UsageError

_LOWEST, _HIGHEST = np.array(-CLIP, np.float32), np.array(CLIP, np.float32)


@dataclass(frozen=True)
class PolicySpec:
    """All that a policy is, except what it learns."""

    observation_space: Space[Any]
    action_space: Space[Any]
    architecture: Architecture | ModuleSpec
    normalize: bool
    masked: bool | None = False  # whether its environment masks actions; None if it was trained to ignore that


class Network(Protocol):
    def load(self, parameters: Vector) -> None: ...

    def reset(self) -> None: ...

    def forward(self, inputs: Vector, /) -> Vector: ...


def _network(architecture: Architecture | ModuleSpec) -> Network:
    if isinstance(architecture, Architecture):
        return NumpyMLP(architecture)
    from evorun.networks.modules import TorchNetwork  # only such workers pay for importing torch

    return TorchNetwork(architecture)


class Policy:
    def __init__(self, spec: PolicySpec, parameters: Vector, normalizer: Normalizer) -> None:
        self.spec, self.normalizer = spec, normalizer
        self.encode = observation_encoder(spec.observation_space)
        self._decoder = action_decoder(spec.action_space)
        self._network = _network(spec.architecture)
        self.load(parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (self.spec, self.parameters, self.normalizer)

    def load(self, parameters: Vector) -> None:
        self.parameters = parameters
        self._network.load(parameters)

    def reset(self) -> None:
        """Call at the start of each episode."""
        self._network.reset()

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """The action, as Gymnasium takes it, for an observation and its `info` as Gymnasium gives them."""
        if info is None and self.spec.masked:
            raise UsageError(f'This policy obeys info["{MASK_KEY}"]. Call policy.act(observation, info).')
        mask = info.get(MASK_KEY) if info and self.spec.masked is not None else None
        return self._decoder.choose(self.outputs(made_finite(self.encode(observation) - self.normalizer.shift)), mask)

    def outputs(self, centred: Vector) -> Vector:
        if self.spec.normalize:
            centred = np.minimum(np.maximum(centred * self.normalizer.scale, _LOWEST), _HIGHEST)
        return self._network.forward(centred)
