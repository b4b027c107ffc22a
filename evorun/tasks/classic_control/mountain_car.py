"""MountainCar (Moore 1990), with three pushes."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from evorun.tasks import Simulator

GRAVITY, MAX_SPEED, LEFT_WALL, RIGHT_WALL = 0.0025, 0.07, -1.2, 0.6


class MountainCar(Simulator):
    action_space = Discrete(3)
    power, goal_position = 0.001, 0.5

    def __init__(self, goal_velocity: float = 0.0) -> None:
        self.goal_velocity = goal_velocity

    def start(self, random: Any) -> Any:
        return random.uniform(-0.6, -0.4), 0.0

    def drive(self, state: Any, push: Any) -> tuple[Any, Any]:
        """The next state, and whether it is at the goal."""
        position, speed = state
        speed = np.clip(speed + push * self.power - GRAVITY * np.cos(3 * position), -MAX_SPEED, MAX_SPEED)
        position = np.clip(position + speed, LEFT_WALL, RIGHT_WALL)
        speed = np.where((position <= LEFT_WALL) & (speed < 0), 0.0, speed)
        return (position, speed), (position >= self.goal_position) & (speed >= self.goal_velocity)

    def advance(self, state: Any, action: Any, random: Any) -> tuple[Any, ...]:
        state, reached = self.drive(state, action - 1)
        return state, -1.0, reached
