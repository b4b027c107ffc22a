"""Pendulum swing-up. The angle is zero when upright."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from evorun.tasks import Simulator, wrap_angle

TIMESTEP, MAX_SPIN, MAX_TORQUE = 0.05, 8.0, 2.0


class Pendulum(Simulator):
    action_space = Box(-MAX_TORQUE, MAX_TORQUE, (1,))

    def __init__(self, g: float = 10.0) -> None:
        self.g = g

    def start(self, random: Any) -> Any:
        return random.uniform(-np.pi, np.pi), random.uniform(-1, 1)

    def observe(self, state: Any) -> Any:
        angle, spin = state
        return np.cos(angle), np.sin(angle), spin

    def advance(self, state: Any, action: Any, random: Any) -> tuple[Any, ...]:
        (angle, spin), torque = state, np.clip(action[0], -MAX_TORQUE, MAX_TORQUE)
        cost = wrap_angle(angle) ** 2 + 0.1 * spin * spin + 0.001 * torque * torque
        spin = np.clip(spin + (3 * self.g / 2 * np.sin(angle) + 3 * torque) * TIMESTEP, -MAX_SPIN, MAX_SPIN)
        return (angle + spin * TIMESTEP, spin), -cost, False
