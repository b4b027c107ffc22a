"""A policy that acts one observation at a time: normalizer, network and the mapping to actions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gymnasium import Space

from evorun.networks.base import Network, Vector
from evorun.policies.actions import action_chooser, decoder, masked
from evorun.policies.masks import MASK_KEY, allowed_rows
from evorun.policies.normalizer import Normalizer, made_finite, standardized
from evorun.policies.spaces import batch_size, flat_rows, observation_encoder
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
    _batches: Any  # what runs the network on a batch, once there has been one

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
        self.parameters, self._batches = parameters, None
        self._runner.load(parameters)

    def reset(self, ended: Any = None) -> None:
        """Call at the start of each episode. For a batch, `ended` has a flag for each row that starts anew."""
        self._runner.reset()
        if self._batches:
            self._batches.reset(ended)

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """The action for an observation and its `info`, as an environment or a vector of them takes and gives those."""
        if info is None and self.spec.masked:
            raise UsageError(f'This policy obeys info["{MASK_KEY}"]. Call policy.act(observation, info).')
        mask = info.get(MASK_KEY) if info and self.spec.masked is not None else None
        if (count := batch_size(self.spec.observation_space, observation)) is None:
            return self.act_within(observation, mask)
        return self._act_on_batch(observation, count, info if mask is not None else None)

    def _act_on_batch(self, observations: Any, count: int, with_masks: Mapping[str, Any] | None) -> Any:
        from evorun.networks.modules import BatchRunner  # only the workers that need torch pay for its import

        spec = self.spec
        rows = flat_rows(spec.observation_space, observations, count)
        centred = made_finite((rows[:, spec.reads] if spec.reads else rows) - self.normalizer.shift)
        self._batches = self._batches or BatchRunner(spec.network, self.parameters)
        outputs = self._batches.forward(self._inputs(centred))
        return decoder(spec.action_space)(
            masked(outputs, allowed_rows(spec.action_space, with_masks, count)) if with_masks else outputs
        )

    def act_within(self, observation: Any, mask: Any) -> Any:
        return self._choose(self.outputs(made_finite(self.encode(observation) - self.normalizer.shift)), mask)

    def outputs(self, centred: Vector) -> Vector:
        return self._runner.forward(self._inputs(centred))

    def _inputs(self, centred: Vector) -> Vector:
        normalizer = self.normalizer
        return standardized(centred, normalizer.scale, normalizer.mixing) if self.spec.normalize else centred
