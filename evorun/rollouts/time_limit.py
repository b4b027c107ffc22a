"""A limit on the policy's steps, for wrappers that may take several of the environment's for each."""

from typing import Any

import gymnasium as gym


class LimitInside(gym.wrappers.TimeLimit[Any, Any]):
    """Goes inside the wrappers, which may need to know the limit, or that the episode was cut."""

    policy_steps = 0

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated or self.policy_steps >= self._max_episode_steps, info


class CounterOutside(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], limit: LimitInside) -> None:
        super().__init__(env)
        self._limit = limit

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self._limit.policy_steps = 0
        return self.env.reset(**arguments)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._limit.policy_steps += 1
        return self.env.step(action)
