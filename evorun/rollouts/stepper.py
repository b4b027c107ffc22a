"""A worker that steps several environments side by side, for a network in another process."""

import random
from typing import Any, NamedTuple

import numpy as np

from evorun.policies.policy import PolicySpec
from evorun.policies.spaces import Vector
from evorun.rollouts.arena import Arena, Episode, Record
from evorun.rollouts.environments import EnvMaker


class Turn(NamedTuple):
    """By the episodes' numbers."""

    observed: dict[int, Vector]
    ended: dict[int, Record]


class Stepper:
    def __init__(self, env_maker: EnvMaker, spec: PolicySpec) -> None:
        self._env_maker, self._spec = env_maker, spec
        self._arenas: list[Arena] = []
        self._episodes: dict[int, Episode] = {}
        # Each episode keeps its own state of the global generators, or its neighbours would change its draws.
        self._generators: dict[int, tuple[Any, Any]] = {}

    def begin(self, seeds: dict[int, int], shift: Vector) -> Turn:
        self._arenas += [Arena(self._env_maker, self._spec) for _ in range(len(seeds) - len(self._arenas))]
        self._episodes = {n: arena.episode(seeds[n], shift) for n, arena in zip(seeds, self._arenas, strict=False)}
        return self.step(dict.fromkeys(seeds))

    def step(self, outputs: dict[int, Any]) -> Turn:
        turn = Turn({}, {})
        for number, row in outputs.items():
            if states := self._generators.pop(number, None):
                random.setstate(states[0])
                np.random.set_state(states[1])
            try:
                turn.observed[number] = self._episodes[number].send(row)
                self._generators[number] = random.getstate(), np.random.get_state()
            except StopIteration as end:
                turn.ended[number] = end.value
        return turn

    def close(self) -> None:
        for arena in self._arenas:
            arena.close()
