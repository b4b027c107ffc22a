"""What turns a real environment's observations into actions, and counts them for the normalizer."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np
from gymnasium import spaces

from evorun.compiler.cache import load_kernel, with_arguments
from evorun.compiler.lanes import table_of
from evorun.compute.arrays import Array, aligned_zeros
from evorun.networks.base import Network, Vector
from evorun.policies.actions import action_chooser
from evorun.policies.normalizer import Normalizer
from evorun.policies.on_lanes import ActionRange, action_ranges
from evorun.policies.policy import Policy, PolicySpec
from evorun.policies.spaces import observation_encoder
from evorun.rollouts.actor_kernel import PLAYING, TALLIES, WAS_NOT_FINITE, ActorPlan, actor_kernel
from evorun.support.errors import Unsupported

Act: TypeAlias = Callable[[Any, Any], Any]  # from an observation and its mask, or None
_MOST_COMPILED_INPUTS = 2**16  # they are on the stack


def if_compiled(network: Network) -> Network | None:
    try:
        network.on_lanes(1)
    except Unsupported:
        return None
    return network if network.inputs <= _MOST_COMPILED_INPUTS else None


class Cast:
    """Some members' policies, each in its episodes. `think` takes all that are `playing` one step on.

    It reads `observations` and fills `inputs`; `outputs` too if `has_network`, and `actions` if `has_actions`.
    """

    def __init__(self, spec: PolicySpec, members: int = 1, episodes: int = 1, with_network: bool = True) -> None:
        network, space, count = (
            if_compiled(spec.network) if with_network else None,
            spec.action_space,
            members * episodes,
        )
        self.has_network = network is not None
        self.has_actions = self.has_network and isinstance(space, spaces.Box) and space.dtype == np.float32
        ranges = action_ranges(space) if self.has_actions else table_of(ActionRange, ())
        observation_size = int(spaces.flatdim(spec.observation_space))
        plan = self._plan = ActorPlan(observation_size, spec.reads or (), spec.normalize, spec.whiten, network, ranges)

        self._places: Array
        self._places, floats = network.on_lanes(1)[1:3] if network else (np.zeros(0, int), 0)
        self._weights = aligned_zeros(members * floats).reshape(members, floats)
        self._statistics = np.zeros(
            2 * plan.padded_size + plan.whiten * plan.input_size * (plan.input_size + 1), np.float32
        )
        signals, self._tallies = np.zeros((count, plan.places()[-1]), np.float32), np.zeros((count, plan.tally_size))
        observations, inputs, self._memory, self.outputs, self.actions, _ = np.split(signals, plan.places(), axis=1)
        self.observations, self.inputs = observations[:, :observation_size], inputs[:, : plan.input_size]
        self.playing, self._normalizer = self._tallies[:, PLAYING], Normalizer.empty(0)
        arrays = np.array([count, episodes, floats]), self._statistics, self._weights, signals, self._tallies
        self.think = with_arguments(load_kernel(actor_kernel, plan), *arrays)

        counted = TALLIES + np.arange(plan.input_size)
        self._counts, sums = counted, [counted + row * plan.padded_size for row in (1, 2) if plan.normalize]
        self._sums = np.concatenate([*sums, np.arange(TALLIES + 3 * plan.padded_size, plan.tally_size)])

    def load(self, members: Array) -> None:
        self._weights[:, self._places] = members

    def begin(self, normalizer: Normalizer) -> None:
        if normalizer is not self._normalizer:
            self._normalizer, size, padded = normalizer, self._plan.input_size, self._plan.padded_size
            self._statistics[:size], self._statistics[padded:][:size] = normalizer.shift, normalizer.scale
            if self._plan.whiten:
                self._statistics[2 * padded :] = normalizer.factors
        self._tallies.fill(0)
        self._memory.fill(0)
        self.playing.fill(1)

    def seen(self, lengths: Any) -> tuple[Array, Array]:
        """Each episode's sums for the normalizer, and how many of its inputs were not finite."""
        sums = self._tallies.take(self._sums, axis=1)
        if not np.count_nonzero(self._tallies[:, WAS_NOT_FINITE]):
            return sums, np.zeros(len(sums), int)
        missing, lengths = self._tallies[:, self._counts], np.reshape(lengths, (-1, 1))
        if self._plan.normalize:
            with np.errstate(invalid="ignore", divide="ignore"):  # an input's finite values stand in for its others
                sums[:, : 2 * missing.shape[1]] *= np.tile(lengths / (lengths - missing), 2)
        return sums, missing.sum(axis=1).astype(int)


class Actor(Protocol):
    """For one episode at a time."""

    @property
    def act(self) -> Act: ...

    def load(self, parameters: Vector) -> None: ...

    def begin(self, normalizer: Normalizer) -> None: ...

    def seen(self, length: int) -> tuple[Array, int]: ...


class TrainingActor:
    def __init__(self, spec: PolicySpec) -> None:
        cast = self._cast = Cast(spec)
        self._runner = None if cast.has_network else spec.network.runner()
        self.act = self._acting(spec)

    def _acting(self, spec: PolicySpec) -> Act:
        """A closure, since each look-up is a percent of a cheap environment's step."""
        cast, runner, space = self._cast, self._runner, spec.observation_space
        encode, choose, think, ndarray = (
            observation_encoder(space),
            action_chooser(spec.action_space),
            cast.think,
            np.ndarray,
        )
        flat, inputs, outputs, has_actions = cast.observations[0], cast.inputs[0], cast.outputs[0], cast.has_actions
        shape = space.shape if isinstance(space, spaces.Box) else None
        shaped, action = (
            flat.reshape(shape or -1),
            cast.actions[0].reshape(spec.action_space.shape if has_actions else -1),
        )

        def act(observation: Any, mask: Any) -> Any:
            if type(observation) is ndarray and observation.shape == shape:
                shaped[...] = observation
            else:
                flat[...] = encode(observation)
            think()
            if has_actions and mask is None:
                return action.copy()
            return choose(runner.forward(inputs) if runner else outputs, mask)

        return act

    def load(self, parameters: Vector) -> None:
        (self._runner or self._cast).load(parameters)

    def begin(self, normalizer: Normalizer) -> None:
        self._cast.begin(normalizer)
        if self._runner:
            self._runner.reset()

    def seen(self, length: int) -> tuple[Array, int]:
        sums, non_finite = self._cast.seen(length)
        return sums[0], non_finite[0]


class EvaluatingActor:
    """Its actions are those of `Policy.act` to the bit, and it needs no kernel. It counts nothing."""

    def __init__(self, spec: PolicySpec) -> None:
        self._policy = Policy(spec, np.zeros(spec.network.size, np.float32), Normalizer.empty(spec.network.inputs))
        self.load, self.act = self._policy.load, self._policy.act_within

    def begin(self, normalizer: Normalizer) -> None:
        self._policy.normalizer = normalizer
        self._policy.reset()

    def seen(self, length: int) -> tuple[Array, int]:
        return np.zeros(0), 0
