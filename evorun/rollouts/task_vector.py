"""Compiled episodes a step at a time, for a `Recorder`, which the episode kernel would be slower for serving."""

from typing import Any

import numpy as np

from evorun.compute.arrays import Array
from evorun.tasks.stepwise import Stepwise
from evorun.tasks.task import Task


class TaskVector:
    """As much of a `VectorEnv` as `Lockstep` uses. It has an episode for each row of `starts`."""

    def __init__(self, task: Task, dtype: str, starts: Array) -> None:
        self.num_envs, self.metadata = len(starts), dict[str, Any]()
        self._task, self._episodes = task, Stepwise(task, dtype, len(starts))
        self._episodes.starts[:] = starts

    def reset(self, seed: int) -> tuple[Array, dict[str, Any]]:
        self._episodes.restarting[:] = True
        self._episodes.advance(stepping=False)
        self._episodes.restarting[:] = False
        return self._episodes.observations, {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, bool, dict[str, Any]]:
        episodes = self._episodes
        episodes.actions[:] = np.reshape(actions, episodes.actions.shape)
        episodes.advance()
        rewards, ended, *measures = episodes.results.T
        episodes.restarting[:] = ended  # so that what no longer counts stays tame
        return episodes.observations, rewards, ended != 0, False, dict(zip(self._task.measures, measures, strict=True))
