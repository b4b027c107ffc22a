"""Stable-Baselines3's ARS on Hopper-v5, with a linear policy and normalised observations, in one process."""

import json
import sys
import time

import gymnasium as gym
import torch
from sb3_contrib import ARS
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

if __name__ == "__main__":
    torch.set_num_threads(1)  # faster for tensors this small
    env = VecNormalize(DummyVecEnv([lambda: gym.make("Hopper-v5", disable_env_checker=True)]), norm_reward=False)
    model = ARS("LinearPolicy", env, n_delta=32, n_top=16, alive_bonus_offset=-1, device="cpu", seed=0)
    started = time.perf_counter()
    while time.perf_counter() - started < float(sys.argv[1]):
        model.learn(5000, reset_num_timesteps=False)
    print(json.dumps({"steps_per_second": model.num_timesteps / (time.perf_counter() - started)}))
