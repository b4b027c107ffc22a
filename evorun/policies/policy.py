"""A policy that acts one observation at a time: normalizer, network and the mapping to actions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gymnasium import Space

from evorun.networks.base import Network, Vector
from evorun.policies.actions import action_chooser
from evorun.policies.masks import MASK_KEY
from evorun.policies.normalizer import Normalizer, made_finite, standardized
from evorun.policies.spaces import observation_encoder
from evorun.support.errors import UsageError


@dataclass(frozen=True)
class PolicySpec:
    """All that a policy is, except what it learns."""

    observation_space: Space[Any]
    action_space: Space[Any]
    network: Network
    normalize: bool
    masked: bool | None = False  # whether its environment masks actions; None if it was trained to ignore that
    reads: tuple[int, ...] | None = None  # the numbers of the flat observation that the network gets, if not all
    whiten: bool = False


class Policy:
    def __init__(self, spec: PolicySpec, parameters: Vector, normalizer: Normalizer) -> None:
        self.spec, self.normalizer = spec, normalizer
        self.encode, self._choose = (
            observation_encoder(spec.observation_space, spec.reads),
            action_chooser(spec.action_space),
        )
        self._runner = spec.network.runner()
        self.load(parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (self.spec, self.parameters, self.normalizer)

    def load(self, parameters: Vector) -> None:
        self.parameters = parameters
        self._runner.load(parameters)

    def reset(self) -> None:
        """Call at the start of each episode."""
        self._runner.reset()

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """The action, as Gymnasium takes it, for an observation and its `info` as Gymnasium gives them."""
        if info is None and self.spec.masked:
            raise UsageError(f'This policy obeys info["{MASK_KEY}"]. Call policy.act(observation, info).')
        return self.act_within(observation, info.get(MASK_KEY) if info and self.spec.masked is not None else None)

    def act_within(self, observation: Any, mask: Any) -> Any:
        return self._choose(self.outputs(made_finite(self.encode(observation) - self.normalizer.shift)), mask)

    def outputs(self, centred: Vector) -> Vector:
        if self.spec.normalize:
            centred = standardized(centred, self.normalizer.scale, self.normalizer.mixing)
        return self._runner.forward(centred)
