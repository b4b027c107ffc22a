"""A point that drives in a plane, on every back end. It pays for its effort, and falls off at x = 1."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TimeLimit

from evorun.tasks import Simulator, register

STEPS = 10


class Rover(Simulator):
    action_space = Box(np.float32([-2, -1]), np.float32([2, 3]))

    def start(self, random):
        return random.uniform(-0.01, 0.01, 2)

    def advance(self, state, action, random):
        x, y = state + 0.1 * action
        return [x, y], 10 - (action**2).sum(), x > 1, {"final_x": x, "final_y": y, "height": y}


class Gambler(gym.Env):
    """An action above zero now and then wins a lot, and loses on the whole."""

    observation_space = action_space = Box(-1, 1, (1,))

    def __init__(self, bound=1):
        self.action_space = Box(-bound, bound, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        prize = 5 if self.np_random.random() < 0.3 else -20
        return np.zeros(1, np.float32), prize if action[0] > 0 else 1, True, False, {"$room_$": 1}


class Forgetful(SyncVectorEnv):
    def step(self, actions):
        *rest, _ = super().step(actions)
        return *rest, {}


def vector_form(mode, kind=SyncVectorEnv):
    def make(num_envs, max_episode_steps=STEPS):
        return kind([lambda: TimeLimit(Rover(), max_episode_steps)] * num_envs, autoreset_mode=mode)

    return make


register("Rover-v0", Rover, max_episode_steps=STEPS)
gym.register("Gambler-v0", Gambler, max_episode_steps=1)
for mode in ("NextStep", "SameStep", "Disabled"):
    gym.register(f"{mode}-v0", vector_entry_point=vector_form(mode), max_episode_steps=STEPS)
gym.register("Forgetful-v0", vector_entry_point=vector_form("SameStep", Forgetful), max_episode_steps=STEPS)
