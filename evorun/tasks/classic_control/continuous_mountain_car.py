"""MountainCar with a continuous push."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from evorun.tasks.classic_control.mountain_car import MountainCar


class ContinuousMountainCar(MountainCar):
    action_space: Any = Box(-1, 1, (1,))
    power, goal_position = 0.0015, 0.45

    def advance(self, state: Any, action: Any, random: Any) -> tuple[Any, ...]:
        state, reached = self.drive(state, np.clip(action[0], -1, 1))
        effort = 0.1 * action[0] * action[0]
        return state, np.where(reached, 100 - effort, -effort), reached
