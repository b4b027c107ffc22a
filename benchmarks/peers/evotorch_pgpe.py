"""EvoTorch's PGPE in one process: `num_actors` would start Ray, which contacts outside addresses.

Its arguments are the seconds, the environment, and the size of a hidden layer or 0.
"""

import json
import sys
import time

import ale_py
import gymnasium as gym
import torch
from evotorch.algorithms import PGPE
from evotorch.neuroevolution import GymNE, VecGymNE
from torch import nn


def pong() -> gym.Env:
    gym.register_envs(ale_py)
    env = gym.wrappers.AtariPreprocessing(gym.make("ALE/Pong-v5", frameskip=1), scale_obs=True)
    return gym.wrappers.FrameStackObservation(env, 4)


def problems(env_id: str, hidden: int) -> list:
    """Its two forms, of which the faster counts."""
    if env_id == "Pong":
        layers = [nn.Conv2d(4, 16, 8, 4), nn.ReLU(), nn.Conv2d(16, 32, 4, 2), nn.ReLU(), nn.Flatten(0)]
        return [GymNE(pong, nn.Sequential(*layers, nn.Linear(2592, 64), nn.ReLU(), nn.Linear(64, 6)))]
    network = "Linear(obs_length, act_length)"
    if hidden:
        network = f"Linear(obs_length, {hidden}) >> Tanh() >> Linear({hidden}, act_length)"
    limit = {"max_episode_steps": 300} if env_id.startswith("Bipedal") else {}
    options = {"observation_normalization": True, "env_config": limit}
    return [GymNE(env_id, network, **options), VecGymNE(env_id, network, max_num_envs=64, **options)]


def steps_per_second(problem: GymNE | VecGymNE, seconds: float, population: int) -> float:
    searcher = PGPE(problem, popsize=population, radius_init=0.6, center_learning_rate=0.1, stdev_learning_rate=0.1)
    searcher.step()
    steps_before, started = problem.interaction_count, time.perf_counter()
    while time.perf_counter() - started < seconds:
        searcher.step()
    return (problem.interaction_count - steps_before) / (time.perf_counter() - started)


if __name__ == "__main__":
    torch.set_num_threads(1)  # faster for tensors this small
    seconds, env_id, hidden = float(sys.argv[1]), sys.argv[2], int(sys.argv[3])
    speeds = (steps_per_second(each, seconds / 2, 4 if env_id == "Pong" else 64) for each in problems(env_id, hidden))
    print(json.dumps({"steps_per_second": max(speeds)}))
