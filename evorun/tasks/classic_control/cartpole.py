"""CartPole (Barto, Sutton and Anderson 1983)."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from evorun.tasks import Simulator

GRAVITY, TIMESTEP, HALF_LENGTH = 9.8, 0.02, 0.5
POLE_SHARE = 0.1 / 1.1  # of the total mass
PUSH = 10.0 / 1.1  # force over total mass
X_LIMIT, ANGLE_LIMIT = 2.4, np.radians(12)


class CartPole(Simulator):
    action_space = Discrete(2)

    def __init__(self, sutton_barto_reward: bool = False) -> None:
        self.reward_up, self.reward_fallen = np.where(sutton_barto_reward, [0.0, -1.0], [1.0, 1.0])

    def start(self, random: Any) -> Any:
        return random.uniform(-0.05, 0.05, 4)

    def advance(self, state: Any, action: Any, random: Any) -> tuple[Any, ...]:
        _, speed, angle, spin = state
        sine, cosine, lever = np.sin(angle), np.cos(angle), POLE_SHARE * HALF_LENGTH
        drive = (2 * action - 1) * PUSH + lever * spin * spin * sine
        inertia = HALF_LENGTH * (4 / 3 - POLE_SHARE * cosine * cosine)
        angular_acceleration = (GRAVITY * sine - cosine * drive) / inertia
        acceleration = drive - lever * cosine * angular_acceleration

        state = state + TIMESTEP * np.stack([speed, acceleration, spin, angular_acceleration])
        fallen = (abs(state[0]) > X_LIMIT) | (abs(state[2]) > ANGLE_LIMIT)
        return state, np.where(fallen, self.reward_fallen, self.reward_up), fallen
