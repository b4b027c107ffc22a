"""Environments with users' habits. The task is to answer with the first number seen, five times; 0 is the best."""

import ctypes
import fcntl
import multiprocessing
import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import WrapperSpec


class Echo(gym.Env):
    """`habit` picks how it draws its numbers and what it returns."""

    def __init__(self, habit=""):
        self.habit, self.day = habit, -1
        self.observation_space = spaces.Box(-1, 1, (2,))
        self.action_space = spaces.Box(-1, 1, (1,))
        self.start_space = spaces.Dict(x=spaces.Box(-1, 1, (2,)))
        if habit == "own_generator":
            self.rng = np.random.default_rng()
        if habit == "old_generator":
            self.np_random = np.random.RandomState(0)
        self.offset = self.action_space.sample() * self.np_random.uniform() if habit == "constructor" else 0
        if habit == "only_one":
            self.lock = Path("lock").open("w")  # noqa: SIM115
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if habit == "no_space":
            del self.observation_space

    def draw(self):
        match self.habit:
            case "space":
                return self.observation_space.sample()
            case "other_space":
                return self.start_space.sample()["x"]
            case "torch":
                import torch

                return (2 * torch.rand(2) - 1).numpy()
            case "own_generator":
                return self.rng.uniform(-1, 1, 2)
            case "old_generator":
                return self.np_random.randint(2, size=2) * 1.0
            case "constructor":
                return np.zeros(2) + self.offset
            case "fixed":
                return np.array([0.5, 1001])
        return self.np_random.uniform(-1, 1, 2)

    def observe(self):
        prices = 500 + 100 * self.x
        return {
            "prices": prices,
            "prices_with_gap": np.where([False, self.t == 0], np.nan, prices),
            "prices_without_end": np.where([False, self.t == 0], np.inf, prices),
            "prices_and_a_blank": prices * [1, np.nan],
            "blind": self.x * np.nan,
            "dazzled": self.x * np.inf,
            "warms_up": self.x * (np.nan if self.t < 15 else 1),
            "none_at_the_end": None if self.t == 5 else self.x,
            "goes_blind": self.x * (np.nan if self.np_random_seed > 2**30 else 1),
            "one_number": self.x[1:],
            "three_numbers": np.append(self.x, 0),
            "one_number_at_last": self.x[1:] if self.np_random_seed > 2**30 else self.x,
            "as_list": self.x.tolist(),
            "as_row": self.x[None],
            "as_dict": {"x": self.x},
        }.get(self.habit, self.x)

    def reset(self, *, seed=None, options=None):
        if self.habit not in ("forgets_super", "old_generator"):
            super().reset(seed=seed)
        if self.habit == "notes_seeds":
            np.random.RandomState(seed)  # which takes only 32 bits
            with Path("seeds").open("a") as file:
                print(seed, file=file)
        self.t, self.x, self.day = 0, self.draw(), self.day + 1
        return self.observe() if self.habit == "no_reset_info" else (self.observe(), self.info())

    def info(self):
        return None if self.habit == "no_info" else {}

    def step(self, action):
        reward = -abs(float(np.ravel(action)[0]) - float(self.x[0]))
        self.t, self.x = self.t + 1, self.draw()
        ended = self.t >= (20 if self.habit in ("warms_up", "next_day") else 5)
        self.misbehave()
        return {
            "four_values": (self.observe(), reward, ended, {}),
            "list_reward": (self.observe(), [reward], ended, False, {}),
            "two_rewards": (self.observe(), np.array([reward, 0]), ended, False, {}),
            "next_day": (self.observe(), self.day * ended, ended, False, {}),
            "swapped": (self.observe(), ended, reward, False, {}),
            "list_end": (self.observe(), reward, [ended], False, {}),
            "alive_bonus": (self.observe(), reward + 1, ended, False, {"reward_alive": 1}),
        }.get(self.habit, (self.observe(), reward, ended, False, self.info()))

    def close(self):
        if self.habit == "only_one":
            self.lock.close()

    def misbehave(self):
        if self.habit == "chatty":
            print("chatter", flush=True)
        if Path("fork").exists():
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(100,), daemon=True)
            child.start()
            Path(f"hanging-{child.pid}").touch()
            if Path("fork").read_text() == "and crash":
                os.abort()
            ctypes.PyDLL(None).sleep(100)  # holding the interpreter's lock


class Masked(Echo):
    """Each step forbids another action, and pays for the first, which a policy would therefore always choose."""

    def __init__(self, choices=1):
        super().__init__()
        self.choices = choices
        self.action_space = spaces.Discrete(4, start=2) if choices == 1 else spaces.MultiDiscrete([4, 4], start=[2, 2])

    def info(self):
        mask = (np.arange(4) != self.t % 4).astype(np.int8)
        return {"action_mask": mask if self.choices == 1 else (mask, mask)}

    def step(self, action):
        assert np.all(action - 2 != self.t % 4), f"{action} is masked"
        observation, _, *rest = super().step(action)
        return observation, float(np.sum(action == 2)), *rest


class MaskedLater(Masked):
    def info(self):
        return super().info() if self.np_random_seed > 1 else {}

    def step(self, action):
        return super().step(action if self.np_random_seed > 1 else 2 + (self.t + 1) % 4)


class NoSeed(Echo):
    def reset(self):
        return super().reset()


class Unregistered(Echo):
    pass


class Twice(gym.Wrapper):
    def step(self, action):
        _, first, *_ = self.env.step(action)
        observation, second, *rest = self.env.step(action)
        return observation, first + second, *rest


def heavier(env):
    env.unwrapped.gravity *= 2
    return env


gym.register("Echo-v0", Echo, max_episode_steps=100)
gym.register("Masked-v0", Masked)
gym.register("Skipping-v0", Echo, additional_wrappers=(WrapperSpec("Twice", "habit_envs:Twice", {}),))
