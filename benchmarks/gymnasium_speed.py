"""Steps a second on Hopper-v5 in Gymnasium itself, with a linear policy and population 64."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.harness import header, peer, row, trained
from evorun.runs.evaluation import Trained

SECONDS = 3
ROUNDS = 7  # in alternation, because a shared machine's speed drifts


def recorded_actions(act: Any) -> list[list[Any]]:
    """Of episodes with the seeds 0, 1, …"""
    env, episodes = gym.make("Hopper-v5"), []
    for seed in range(8):
        observation, ended, actions = env.reset(seed=seed)[0], False, []
        while not ended:
            actions.append(act(observation))
            observation, _, terminated, truncated, _ = env.step(actions[-1])
            ended = terminated or truncated
        episodes.append(actions)
    return episodes


def bare_steps_per_second(episodes: list[list[Any]]) -> float:
    """Replays them, timing nothing but `env.step`."""
    env, steps, spent = gym.make("Hopper-v5", disable_env_checker=True), 0, 0.0
    while spent < SECONDS:
        for seed, actions in enumerate(episodes):
            env.reset(seed=seed)
            started = time.perf_counter()
            for action in actions:
                env.step(action)
            steps, spent = steps + len(actions), spent + time.perf_counter() - started
    return steps / spent


def main() -> None:
    settings = ("env=hopper", "backend=gymnasium", "policy.hidden=[]", "strategy.population=64", "workers=2")
    brief = ("eval.every=1000", "eval.episodes=1", "eval.score_episodes=1", f"stop.seconds={3 * SECONDS}")
    generator, rounds = np.random.default_rng(0), []
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for seed in range(ROUNDS):
            with trained(*settings, *brief, f"seed={seed}") as run:
                speeds, policy = [run.steps_per_second], Trained(run.folder, "last").policy()
            for act in (policy.act, lambda _: generator.uniform(-1, 1, 3).astype(np.float32)):
                speeds.append(sum(pool.map(bare_steps_per_second, [recorded_actions(act)] * 2)))
            rounds.append(speeds)
    ours, same_actions, random_actions = np.transpose(rounds)
    evotorch = peer("evotorch_pgpe.py", 3 * SECONDS)["steps_per_second"]
    header("Program", "Steps a second", "Median of evorun's ratios", "Their range")
    row("evorun, Gymnasium back end, 2 workers", f"{np.median(ours):,.0f}", "", "")
    for name, bare in (("the policy's actions", same_actions), ("random actions", random_actions)):
        title, ratios = f"two processes that only call `env.step`, with {name}", ours / bare
        row(title, f"{np.median(bare):,.0f}", f"{np.median(ratios):.0%}", f"{ratios.min():.0%} to {ratios.max():.0%}")
    row("EvoTorch's VecGymNE, one process", f"{evotorch:,.0f}", f"{np.median(ours / evotorch):.1f}×", "")
