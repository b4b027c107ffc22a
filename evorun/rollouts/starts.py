"""What compiled episodes start from, each a function of its episode's seed."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from evorun.compute.arrays import Array, cast, device_of, library_of, placed
from evorun.environments.making import is_mujoco
from evorun.environments.variation import Variation
from evorun.populations.noise import random_rows
from evorun.tasks.catalog import is_simulator
from evorun.tasks.task import Task

_UNIFORM_KEY, _GAUSSIAN_KEY = 0, 2**32  # a seed's upper half is added to the key


class Starts(NamedTuple):
    """The random numbers for a task's `reset`; or the states from that of `real_env`, which costs far more."""

    task: Task
    variation: Variation = Variation()
    real_env: gym.Env[Any, Any] | None = None

    @property
    def are_states(self) -> bool:
        return self.real_env is not None

    def draw(self, first_seed: int, offsets: Array) -> Array:
        """A row of float64 for each seed `first_seed + offset`, on the device of `offsets`."""
        task, seeds = self.task, first_seed + offsets
        if self.are_states:
            rows = placed(np.array([self._real_state(seed) for seed in seeds.tolist()]), device_of(offsets))
        else:
            rows = random_rows(_UNIFORM_KEY, seeds, task.state_size, gaussian=False)
            if task.normals:
                rows = library_of(rows).hstack([rows, random_rows(_GAUSSIAN_KEY, seeds, task.normals, gaussian=True)])
            rows = cast(rows, "float64")
        if task.given:
            rows[:, task.state_size - task.given : task.state_size] = self.variation.draw(seeds)
        return rows

    def _real_state(self, seed: int) -> Array:
        env: Any = self.real_env
        env.reset(seed=seed)
        inner, row = env.unwrapped, np.zeros(self.task.start_size)
        state = inner.whole_state() if is_simulator(env) else inner.state_vector() if is_mujoco(env) else inner.state
        row[: len(state)] = state[: len(row)]
        return row
