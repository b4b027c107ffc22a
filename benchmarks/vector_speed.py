"""Steps a second of 256 compiled environments under random actions, and Stable-Baselines3's PPO on them."""

import time

import gymnasium as gym
import numpy as np
import torch

from benchmarks.harness import FRESH_SEEDS, header, peer, row
from benchmarks.peers.sb3_ppo import real_mean, trained_ppo

ENVIRONMENTS, ROUNDS = 256, 3
PPO = {"n_steps": 128, "batch_size": 512, "learning_rate": 1e-3, "n_epochs": 8, "gamma": 0.995}


def speed(env_id: str, threads: int) -> float:
    envs = gym.make_vec(f"evorun.tasks:evorun/{env_id}", ENVIRONMENTS, threads=threads)
    envs.reset(seed=0)
    actions, started, steps = [envs.action_space.sample() for _ in range(100)], time.perf_counter(), 0
    while time.perf_counter() - started < 2:
        envs.step(actions[steps % len(actions)])
        steps += 1
    return steps * ENVIRONMENTS / (time.perf_counter() - started)


def main() -> None:
    header("Task", "Threads", "evorun", "EnvPool", "Ratio")
    for env_id in ("Hopper-v5", "Humanoid-v5"):
        for threads in (1, 2):
            theirs = peer("envpool_steps.py", env_id, threads)["steps_per_second"]
            ours = np.median([speed(env_id, threads) for _ in range(ROUNDS)])
            row(env_id, threads, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.0f}×")
    print()
    header("PPO's seed", "Mean of 20 real Hopper episodes after 1.5 M steps", "Seconds")
    torch.set_num_threads(1)
    for seed in FRESH_SEEDS[:3]:
        started = time.perf_counter()
        model = trained_ppo("Hopper-v5", 1_500_000, 64, seed, policy_kwargs={"log_std_init": -1}, **PPO)
        seconds = time.perf_counter() - started
        row(seed, f"{real_mean(model, 'Hopper-v5', 20):,.0f}", f"{seconds:.0f}")
