"""Steps a second on Hopper-v5 in Gymnasium itself, with a linear policy and population 64."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import gymnasium as gym
import numpy as np

from benchmarks.harness import header, peer, row, training_speed

SECONDS = 10


def bare_steps_per_second(seed: int) -> float:
    """Only `env.step` is timed: neither resets nor the choice of actions count against it."""
    env = gym.make("Hopper-v5", disable_env_checker=True)
    actions = np.random.default_rng(seed).uniform(-1, 1, (1000, 3)).astype(np.float32)
    env.reset(seed=seed)
    steps, spent = 0, 0.0
    while spent < SECONDS:
        action = actions[steps % len(actions)]
        started = time.perf_counter()
        _, _, terminated, truncated, _ = env.step(action)
        steps, spent = steps + 1, spent + time.perf_counter() - started
        if terminated or truncated:
            env.reset()
    return steps / spent


def main() -> None:
    task = ("env=gym", "env.id=Hopper-v5", "backend=gymnasium", "policy.hidden=[]", "strategy.population=64")
    ours = training_speed(*task, "workers=2", "eval.every=1000", "eval.episodes=1", f"stop.seconds={2 * SECONDS}")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        bare = sum(pool.map(bare_steps_per_second, range(2)))
    evotorch = peer("evotorch_pgpe.py", SECONDS)["steps_per_second"]
    header("Program", "Steps a second", "evorun's ratio")
    row("evorun, Gymnasium back end, 2 workers", f"{ours:,.0f}", "")
    row("two processes that only call `env.step`", f"{bare:,.0f}", f"{ours / bare:.0%}")
    row("EvoTorch's VecGymNE, one process", f"{evotorch:,.0f}", f"{ours / evotorch:.1f}×")
