"""EvoTorch's PGPE on Hopper-v5, in one process: `num_actors` would start Ray, which contacts outside addresses."""

import json
import sys
import time

import torch
from evotorch.algorithms import PGPE
from evotorch.neuroevolution import VecGymNE


def steps_per_second(seconds: float, environments: int) -> float:
    network = "Linear(obs_length, act_length)"
    problem = VecGymNE("Hopper-v5", network, observation_normalization=True, max_num_envs=environments)
    searcher = PGPE(problem, popsize=64, radius_init=0.6, center_learning_rate=0.1, stdev_learning_rate=0.1)
    searcher.step()
    steps_before, started = problem.interaction_count, time.perf_counter()
    while time.perf_counter() - started < seconds:
        searcher.step()
    return (problem.interaction_count - steps_before) / (time.perf_counter() - started)


if __name__ == "__main__":
    torch.set_num_threads(1)  # faster for tensors this small
    best = max(steps_per_second(float(sys.argv[1]) / 2, environments) for environments in (16, 64))
    print(json.dumps({"steps_per_second": best}))
