"""Reading a step's reward, and the part of it that is paid for staying upright."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

BONUS_KEYS = ("reward_survive", "reward_alive", "healthy_reward")
_SEQUENCES = (np.ndarray, list, tuple)


def reward_of(reward: Any) -> float:
    return float(np.asarray(reward).item() if isinstance(reward, _SEQUENCES) else reward)


def survival_bonus_reader(env: gym.Env[Any, Any]) -> Callable[[Mapping[str, Any] | None], float | None]:
    """From a step's `info` to its bonus, or None. Hopper-v4 and Walker2d-v4 show theirs only as a property."""
    inner: Any = env.unwrapped
    has_property = isinstance(getattr(type(inner), "healthy_reward", None), property)

    def read(info: Any) -> float | None:
        if info:
            for key in BONUS_KEYS:
                if key in info:
                    return reward_of(info[key])
        return reward_of(inner.healthy_reward) if has_property else None

    return read
