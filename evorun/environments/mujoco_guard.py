"""Makes a real MuJoCo environment treat a blown-up simulation as the compiled one does."""

import math
from typing import Any, SupportsFloat

import gymnasium as gym
import mujoco

_UNSTABLE = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)


class EndWhenUnstable(gym.Wrapper[Any, Any, Any, Any]):
    """MuJoCo would put the robot back at its start and go on, and the jump would be paid as speed."""

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(**arguments)
        inner: Any = self.unwrapped
        self._warnings = inner.data.warning.number[_UNSTABLE]  # a live view
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if any(self._warnings.tolist()):
            return observation, math.nan, True, truncated, info
        return observation, reward, terminated, truncated, info
