"""What compiled episodes start from, each a function of its episode's seed."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from evorun.compute.arrays import Array, cast, device_of, library_of, placed
from evorun.environments.making import is_mujoco
from evorun.populations.noise import random_rows
from evorun.tasks.task import Task

_UNIFORM_KEY, _GAUSSIAN_KEY = 0, 2**32  # a seed's upper half is added to the key


class Starts(NamedTuple):
    """The random numbers for a task's `reset`; or the states from that of `real_env`, which costs far more."""

    task: Task
    real_env: gym.Env[Any, Any] | None = None

    @property
    def are_states(self) -> bool:
        return self.real_env is not None

    def draw(self, first_seed: int, offsets: Array) -> Array:
        """A row of float64 for each seed `first_seed + offset`, on the device of `offsets`."""
        if self.are_states:
            states = np.array([self._real_state(first_seed + offset) for offset in offsets.tolist()], float)
            return placed(
                np.pad(states, ((0, 0), (0, self.task.state_size + self.task.normals - states.shape[1]))),
                device_of(offsets),
            )
        seeds = first_seed + offsets
        rows = random_rows(_UNIFORM_KEY, seeds, self.task.state_size, gaussian=False)
        if self.task.normals:
            rows = library_of(rows).hstack([rows, random_rows(_GAUSSIAN_KEY, seeds, self.task.normals, gaussian=True)])
        return cast(rows, "float64")

    def _real_state(self, seed: int) -> Array:
        env: Any = self.real_env
        env.reset(seed=seed)
        return env.unwrapped.state_vector() if is_mujoco(env) else env.unwrapped.state
