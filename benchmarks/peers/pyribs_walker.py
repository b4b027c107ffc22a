"""Iso-line MAP-Elites in pyribs on Walker2d, with a NumPy policy in a pool of two processes."""

import json
import multiprocessing
import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import gymnasium as gym
import numpy as np
from ribs.archives import GridArchive
from ribs.emitters import IsoLineEmitter
from ribs.schedulers import Scheduler

INPUTS, HIDDEN, OUTPUTS, FEET = 17, 32, 6, [4, 7]
ENDS = np.cumsum([HIDDEN * INPUTS, HIDDEN, OUTPUTS * HIDDEN, OUTPUTS])
env = gym.make("Walker2d-v5").unwrapped


def episode(solution: np.ndarray, seed: int) -> tuple[float, ...]:
    first, first_bias, last, last_bias, _ = np.split(solution, ENDS)
    first, last = first.reshape(HIDDEN, INPUTS), last.reshape(OUTPUTS, HIDDEN)
    observation, total, contacts, steps, ended = env.reset(seed=seed)[0], 0.0, np.zeros(2), 0, False
    while steps < 1000 and not ended:
        action = (last @ np.tanh(first @ observation + first_bias) + last_bias).clip(-1, 1)
        observation, reward, ended, _, _ = env.step(action)
        total, contacts, steps = total + reward, contacts + env.data.cfrc_ext[FEET].any(axis=1), steps + 1
    return total, steps, *contacts / steps


population, generations, seed = map(int, sys.argv[1:])
generator, start = np.random.default_rng(seed), np.zeros(ENDS[-1])
start[: ENDS[0]] = generator.normal(0, INPUTS**-0.5, ENDS[0])
archive = GridArchive(solution_dim=len(start), dims=[32, 32], ranges=[(0, 1)] * 2, seed=seed)
firsts = start + generator.normal(0, 0.1, (population, len(start)))
emitter = IsoLineEmitter(archive, iso_sigma=0.05, line_sigma=0.5, initial_solutions=firsts, batch_size=population)
scheduler, steps = Scheduler(archive, [emitter]), 0
with multiprocessing.get_context("fork").Pool(2) as pool:
    for generation in range(generations + 1):
        if generation == 1:  # after its kernels have compiled
            started, steps = time.perf_counter(), 0
        results = np.array(pool.starmap(episode, [(solution, generation) for solution in scheduler.ask()], 4))
        scheduler.tell(results[:, 0], results[:, 2:])
        steps += results[:, 1].sum()
print(json.dumps({"seconds": time.perf_counter() - started, "steps": steps, "coverage": float(archive.stats.coverage)}))
