"""Small environments that behave, and misbehave, as users' do."""

import contextlib
import os
import random
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def hang_if_told(signs):
    """From the start of the fourth generation of the run whose metrics file `hang` points to, while that link lasts.

    From any other moment on, a worker that had finished its part of the generation would only be idle.
    """
    with contextlib.suppress(FileNotFoundError):
        while (signs / "hang").read_bytes().count(b"\n") >= 3:
            (signs / f"hanging-{os.getpid()}").touch()
            time.sleep(0.05)


class Toy(gym.Env):
    """Three steps, rewarded for an action near the observation."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, quirk="", length=3, note=""):
        self.quirk, self.length, self.resets = quirk, length, 0

    def observe(self):
        self.target = self.np_random.uniform(-1, 1)
        if self.quirk == "global_random":
            self.target = np.random.uniform(-1, 1) * random.random()
        spoiled = self.quirk == "nan_observation" and self.target > 0.8
        return np.array([self.target, np.nan if spoiled else 7.0], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.resets = 0, self.resets + 1
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        if Path("raise").exists():
            raise ZeroDivisionError("the toy broke")
        hang_if_told(Path())
        reward = -abs(float(action[0]) - self.target)
        match self.quirk:
            case "flat":
                reward = 1.0
            case "some_nan":
                reward = np.nan if action[0] > 0.1 else reward
            case "all_nan":
                reward = np.nan
            case "remembers":
                reward += self.resets
            case "chatty":
                print("chatter")
                os.write(1, b"chatter from C\n")
        return self.observe(), reward, self.steps == self.length, False, {"reward_survive": 0.5}


class Nested(gym.Env):
    observation_space = spaces.Dict(
        image=spaces.Box(0, 255, (2, 2, 3), np.uint8),
        rest=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2), spaces.MultiDiscrete([2, 3])]),
    )
    action_space = spaces.Tuple(
        [spaces.Dict(choice=spaces.Discrete(3, start=5), push=spaces.Box(0, np.inf, (2, 1))), spaces.MultiBinary(2)]
    )

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation_space.sample(), float(action[0]["choice"] == 7), True, False, {}


class Wordy(Toy):
    observation_space = spaces.Text(5)


for toy in (Toy, Nested, Wordy):
    gym.register(f"{toy.__name__}-v0", toy)
