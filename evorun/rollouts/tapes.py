"""Keeping every step of an episode, for a learner that needs more than returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from evorun.compute.arrays import Array
from evorun.environments.rewards import reward_of
from evorun.policies.actions import box_mapping
from evorun.policies.policy import PolicySpec
from evorun.policies.spaces import observation_encoder
from evorun.populations import DensePopulation, Population
from evorun.support.keys import derive_key

# A tape has a row for each step: the flat observation, the action within ±1, the reward, and one of these.
# A last row has only the observation that the episode ended with.
REWARD, KIND = -2, -1
GOES_ON, TERMINATES, LAST = 1, 0, -1


@dataclass
class Explorers(DensePopulation):
    """Members whose episodes come back with tapes. Actions are a bounded `Box`'s."""

    deviations: Array = None  # of the noise on each one's actions, in units of half their range

    def part(self, start: int, stop: int) -> "Explorers":
        return Explorers(self.members[start:stop], deviations=self.deviations[start:stop])


def row_size(spec: PolicySpec) -> int:
    return int(spaces.flatdim(spec.observation_space) + spaces.flatdim(spec.action_space)) + 2


class Recorder:
    """For episodes side by side. Each step is `explore`, and then `add`."""

    def __init__(self, spec: PolicySpec, deviations: Array, seeds: list[int]) -> None:
        space: Any = spec.action_space
        self._centre, self._reach, self._low, self._high = box_mapping(space)
        self._encode = observation_encoder(spec.observation_space)
        self._noises = [
            (n, deviations[n] * self._reach, np.random.default_rng(derive_key(seeds[n], "exploration")))
            for n in np.flatnonzero(deviations)
        ]
        self._count, self._steps = len(seeds), list[Array]()
        self._size, self._last = row_size(spec), np.zeros((len(seeds), spaces.flatdim(spec.observation_space)))

    @classmethod
    def of(cls, population: Population, spec: PolicySpec, first_seed: int, episodes_each: int) -> "Recorder | None":
        if not isinstance(population, Explorers):
            return None
        seeds = [first_seed + episode for episode in range(episodes_each)] * len(population)
        return cls(spec, population.deviations.repeat(episodes_each), seeds)

    def explore(self, observations: Array, actions: Array) -> Array:
        """The actions with their noise. `observations` are flat."""
        flat = np.array(actions).reshape(self._count, -1)
        for n, deviation, generator in self._noises:
            noisy = flat[n] + deviation * generator.standard_normal(len(deviation))
            flat[n] = np.minimum(np.maximum(noisy, self._low), self._high)
        self._steps.append(rows := np.empty((self._count, self._size), np.float32))
        rows[:, : observations.shape[1]], rows[:, observations.shape[1] : REWARD] = observations, flat
        return flat.reshape(np.shape(actions))

    def add(self, rewards: Any, terminated: Any) -> None:
        self._steps[-1][:, REWARD], self._steps[-1][:, KIND] = rewards, np.logical_not(terminated)

    def end(self, episodes: Any, observations: Any) -> None:
        """With the flat observations that those episodes have ended with."""
        self._last[episodes] = observations

    def around(self, step: Callable[[Any], Any], first: Any) -> Callable[[Any], Any]:
        """A single environment's `step`, recorded. It needs no `end`."""
        self.end(0, self._encode(first))

        def recorded(action: Any) -> Any:
            observation, reward, terminated, *_ = result = step(self.explore(self._last, action))
            self.add(reward_of(reward), terminated)
            if not terminated:  # after which the observation may be anything
                self.end(0, self._encode(observation))
            return result

        return recorded

    def tapes(self, lengths: Array) -> Array:
        """An array of objects, with a tape for each episode."""
        steps, tapes, seen = np.stack(self._steps, axis=1), np.empty(self._count, object), self._last.shape[1]
        steps[..., seen:REWARD] = (steps[..., seen:REWARD] - self._centre) / (self._reach + (self._reach == 0))
        for n, length in enumerate(lengths):
            tapes[n] = np.vstack([steps[n, :length], np.zeros(self._size, np.float32)])
            tapes[n][-1, :seen], tapes[n][-1, KIND] = self._last[n], LAST
        return tapes
