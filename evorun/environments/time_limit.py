"""A limit on the policy's steps, for wrappers that may take several of the environment's for each."""

import math
from typing import Any

import gymnasium as gym


class CountingPolicySteps(gym.Wrapper[Any, Any, Any, Any]):
    """Sets the clock of a `TimeLimit` inside the wrappers, which may need to know of the limit and of the cut."""

    def __init__(self, env: gym.Env[Any, Any], limit: Any) -> None:
        super().__init__(env)
        self._limit, self._steps = limit, 0

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self._steps = 0
        return self.env.reset(**arguments)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._steps += 1
        self._limit._elapsed_steps = self._steps if self._steps >= self._limit._max_episode_steps else -math.inf
        return self.env.step(action)
