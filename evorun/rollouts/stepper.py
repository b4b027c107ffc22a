"""A worker that steps several environments side by side, for a network in another process."""

import random
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random.mtrand import set_bit_generator

from evorun.environments.making import EnvMaker
from evorun.networks.base import Vector
from evorun.policies.actions import action_chooser
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.policies.spaces import observation_encoder
from evorun.rollouts.actors import Cast
from evorun.rollouts.arena import Arena, Episode, Record


class Turn(NamedTuple):
    """By the episodes' numbers."""

    inputs: dict[int, Vector]
    ended: dict[int, Record]


class Stepper:
    def __init__(self, env_maker: EnvMaker, spec: PolicySpec) -> None:
        self._env_maker, self._spec = env_maker, spec
        self._arenas: list[Arena] = []
        self._encode, self._choose = observation_encoder(spec.observation_space), action_chooser(spec.action_space)
        self._episodes: dict[int, Episode] = {}
        self._senses: dict[int, Cast] = {}
        self._masks: dict[int, Any] = {}
        # Each episode has its own global generators, or its neighbours would change its draws.
        self._numpy_generators: dict[int, np.random.MT19937] = {}
        self._states: dict[int, tuple[Any, torch.Tensor]] = {}  # Python's and torch's

    def begin(self, seeds: dict[int, int], normalizer: Normalizer, max_steps: int) -> Turn:
        self._arenas += [Arena(self._env_maker, self._spec) for _ in range(len(seeds) - len(self._arenas))]
        self._states.clear()  # of episodes that were abandoned
        self._episodes = {n: arena.episode(seeds[n], max_steps) for n, arena in zip(seeds, self._arenas, strict=False)}
        self._numpy_generators |= {n: np.random.MT19937() for n in seeds.keys() - self._numpy_generators.keys()}
        self._senses |= {n: Cast(self._spec, with_network=False) for n in seeds.keys() - self._senses.keys()}
        for number in seeds:
            self._senses[number].begin(normalizer)
        return self.step(dict.fromkeys(seeds))

    def step(self, outputs: dict[int, Any]) -> Turn:
        turn = Turn({}, {})
        for number, row in outputs.items():
            set_bit_generator(self._numpy_generators[number])  # far cheaper than `set_state`
            if states := self._states.pop(number, None):
                random.setstate(states[0])
                torch.set_rng_state(states[1])
            senses, action = self._senses[number], row if row is None else self._choose(row, self._masks[number])
            try:
                observation, self._masks[number] = self._episodes[number].send(action)
            except StopIteration as end:
                (sums,), (non_finite,) = senses.seen(end.value.length)
                turn.ended[number] = end.value, sums, non_finite
                continue
            self._states[number], senses.observations[0] = (
                (random.getstate(), torch.get_rng_state()),
                self._encode(observation),
            )
            senses.think()
            turn.inputs[number] = senses.inputs[0]
        return turn

    def close(self) -> None:
        for arena in self._arenas:
            arena.close()
