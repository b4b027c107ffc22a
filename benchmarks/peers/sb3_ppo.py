"""Stable-Baselines3's PPO on a compiled vector environment. It runs in evorun's own virtual environment."""

import gymnasium as gym
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize


class FromGymnasium(VecEnv):
    """Stable-Baselines3 has a vector interface of its own, which resets in the same step."""

    def __init__(self, envs: gym.vector.VectorEnv) -> None:
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> np.ndarray:
        return self.envs.reset(seed=self._seeds[0])[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple:
        observations, rewards, terminated, truncated, info = self.envs.step(self.actions)
        ended, infos = terminated | truncated, [{} for _ in rewards]
        for i in np.flatnonzero(ended):
            infos[i] = {"terminal_observation": info["final_obs"][i], "TimeLimit.truncated": not terminated[i]}
        return observations, rewards, ended, infos

    def get_attr(self, name: str, indices: object = None) -> list:
        return [getattr(self.envs, name)] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = None  # PPO calls none of these


def trained_ppo(env_id: str, steps: int, num_envs: int, seed: int = 0, **options: object) -> PPO:
    envs = gym.make_vec(f"evorun.tasks:evorun/{env_id}", num_envs, autoreset_mode="SameStep")
    return PPO("MlpPolicy", VecNormalize(FromGymnasium(envs)), seed=seed, device="cpu", **options).learn(steps)


def real_mean(model: PPO, env_id: str, episodes: int) -> float:
    env, total = gym.make(env_id), 0.0
    for seed in range(episodes):
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            action, _ = model.predict(model.get_env().normalize_obs(observation), deterministic=True)
            observation, reward, terminated, truncated, _ = env.step(action)
            total, ended = total + reward, terminated or truncated
    return total / episodes
