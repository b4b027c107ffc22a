"""The states that compiled episodes start from, each a function of its episode's seed."""

from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from evorun.compute.arrays import HOST, Array, placed
from evorun.populations.noise import random_rows
from evorun.tasks.task import Task

_UNIFORM_KEY, _GAUSSIAN_KEY = 0, 2**32  # a seed's upper half is added to the key


class Starts:
    """In Gymnasium's distribution. Its own `reset` costs more than a compiled episode; `real_env` asks for that."""

    def __init__(self, task: Task, device: str = HOST, real_env: gym.Env[Any, Any] | None = None) -> None:
        self._task, self._device, self._real_env = task, device, real_env

    @cached_property
    def _distribution(self) -> tuple[Array, ...]:
        return tuple(placed(np.array([(s.low, s.high - s.low, s.std) for s in self._task.start]).T, self._device))

    def draw(self, first_seed: int, offsets: Array) -> Array:
        """A row of float64 for each seed `first_seed + offset`."""
        if self._real_env is not None:
            states = [self._real_state(self._real_env, first_seed + offset) for offset in offsets.tolist()]
            return placed(np.array(states), self._device)
        (low, span, std), seeds = self._distribution, first_seed + offsets
        starts = low + span * random_rows(_UNIFORM_KEY, seeds, len(low), gaussian=False)
        if any(start.std for start in self._task.start):
            starts += std * random_rows(_GAUSSIAN_KEY, seeds, len(low), gaussian=True)
        return starts

    def _real_state(self, env: gym.Env[Any, Any], seed: int) -> Array:
        env.reset(seed=seed)
        return self._task.read_state(env.unwrapped)
