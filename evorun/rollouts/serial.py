"""Plays episodes in a real Gymnasium environment, in this process."""

import sys
from functools import cached_property

import numpy as np

from evorun.compute.arrays import HOST
from evorun.environments.making import EnvMaker
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import Policy, PolicySpec
from evorun.populations import Population
from evorun.populations.noise import CHUNK_FLOATS
from evorun.rollouts.arena import Arena, Record, episodes_of
from evorun.rollouts.interface import Episodes, Rollouts, Seeds, blocks


class SerialRollouts(Rollouts):
    """What each worker runs. It is a back end by itself too, for too few episodes to start workers for."""

    def __init__(self, env_maker: EnvMaker, policy_spec: PolicySpec) -> None:
        self._env_maker, self._spec, self.name = env_maker, policy_spec, env_maker.backend
        self._arena: Arena | None = None

    @cached_property
    def _policy(self) -> Policy:
        """Kept, because building a torch module can take longer than an episode."""
        network = self._spec.network
        return Policy(self._spec, np.zeros(network.size, np.float32), Normalizer.empty(network.inputs))

    def start(self) -> None:
        if self._arena is None:
            self._arena = Arena(self._env_maker, self._spec)

    def memory_needed(self) -> float:
        return 32 * self._spec.network.size

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        self.start()
        self._policy.normalizer = normalizer.to(HOST)
        chunk, played = max(2, CHUNK_FLOATS // self._spec.network.size), []
        for part, some in blocks(population.to(HOST), seeds, chunk, chunk * seeds.per_member):
            for parameters, offsets in zip(part.rows(), some.offsets(part).tolist(), strict=True):
                self._policy.load(parameters)
                played += [self._episode(some.first + offset, seeds.max_steps) for offset in offsets]
        return episodes_of(played)

    def _episode(self, seed: int, max_steps: int) -> Record:
        assert self._arena
        policy, had_torch = self._policy, "torch" in sys.modules
        episode = self._arena.episode(seed, policy.normalizer, max_steps)
        centred = next(episode)
        policy.reset()
        try:
            while True:
                centred = episode.send(policy.outputs(centred))
        except StopIteration as end:
            record: Record = end.value
        # An environment that has only now imported torch drew from it unseeded.
        return record if had_torch or "torch" not in sys.modules else self._episode(seed, max_steps)

    def close(self) -> None:
        if self._arena:
            self._arena.close()
