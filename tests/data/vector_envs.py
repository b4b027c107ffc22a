"""Vector environments as users bring them."""

import functools

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv


class Countdown(gym.Env):
    """Episodes of unequal lengths, with everything that a back end must carry."""

    observation_space = spaces.Dict(left=spaces.Box(0, 9, (1,)), sign=spaces.Discrete(2))
    action_space = spaces.Discrete(3)

    def observe(self):
        self.forbidden = self.np_random.integers(3)
        observation = {"left": np.float32([self.left]), "sign": self.left % 2}
        return observation, {"action_mask": np.int8(np.arange(3) != self.forbidden)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = int(self.np_random.integers(1, 9))
        return self.observe()

    def step(self, action):
        assert action != self.forbidden
        assert self.left > 0
        self.left -= 1
        observation, info = self.observe()
        return observation, float(action), self.left == 0, False, {**info, "reward_survive": 0.5}


class Careless(SyncVectorEnv):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)


class Silent(SyncVectorEnv):
    def _add_info(self, infos, info, number):
        return infos


def vector(num_envs, mode="NextStep", kind=SyncVectorEnv):
    return kind([Countdown] * num_envs, autoreset_mode=mode)


for mode in ("NextStep", "SameStep", "Disabled"):
    gym.register(f"{mode}-v0", Countdown, vector_entry_point=functools.partial(vector, mode=mode))
gym.register("Careless-v0", Countdown, vector_entry_point=functools.partial(vector, mode="Disabled", kind=Careless))
gym.register("Unmasked-v0", Countdown, vector_entry_point=functools.partial(vector, kind=Silent))
gym.register("OnlyVector-v0", vector_entry_point=vector)
gym.register("Unlike-v0", "gymnasium.envs.toy_text:FrozenLakeEnv", vector_entry_point=vector, max_episode_steps=None)
