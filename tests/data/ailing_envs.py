"""Environments in which a run goes wrong, or that have something to tell."""

import time

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv


class Corridor(gym.Env):
    """Each step costs the same, and walking to either end ends the episode."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, has_goal=False, pause=0.0):
        self.has_goal, self.pause = has_goal, pause

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.uniform(-0.5, 0.5), 0
        return np.float32([self.place]), {"from_reset": 1}

    def step(self, action):
        time.sleep(self.pause)
        self.place, self.steps = self.place + 0.3 * float(action[0]), self.steps + 1
        info = {"steps": np.int32(self.steps), "note": "text", "vector": np.zeros(2)}
        info |= {"is_success": abs(self.place) > 1} if self.has_goal else {}
        info |= {"third": 5.0} if self.steps == 3 else {}
        return np.float32([self.place]), -1.0, abs(self.place) > 1, False, info


class Camera(Corridor):
    observation_space = spaces.Box(0, 255, (16, 16, 3), np.uint8)

    def reset(self, **keywords):
        return np.zeros((16, 16, 3), np.uint8), super().reset(**keywords)[1]

    def step(self, action):
        return np.zeros((16, 16, 3), np.uint8), *super().step(action)[1:]


def vector(num_envs, max_episode_steps, mode, **keywords):
    def make():
        return gym.wrappers.TimeLimit(Corridor(**keywords), max_episode_steps)

    return SyncVectorEnv([make] * num_envs, autoreset_mode=mode)


gym.register("Corridor-v0", Corridor, max_episode_steps=30)
gym.register("Camera-v0", Camera, max_episode_steps=2)
for mode in ("NextStep", "SameStep"):
    gym.register(
        f"{mode}Corridor-v0",
        Corridor,
        vector_entry_point=lambda mode=mode, **k: vector(mode=mode, **k),
        max_episode_steps=30,
    )
