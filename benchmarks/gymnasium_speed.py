"""Steps a second in Gymnasium itself on two cores, with hidden [16], normalisation and population 64."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import EXAMPLES, header, peer, row, trained
from evorun.config.imports import locate_modules
from evorun.environments.making import EnvSpec
from evorun.runs.evaluation import Trained

SECONDS = 2
ROUNDS = 3  # in alternation, because a shared machine's speed drifts
USUAL = ("backend=gymnasium", "workers=2", "eval.every=1000", "eval.episodes=1", "eval.score_episodes=1")
MLP = ("policy.hidden=[16]", "strategy.population=64")
CASES = {  # each one's settings, and its ID for EvoTorch
    "The quadrotor": (["env=gym", "env.id=quadrotor_gym:GymQuadrotor-v0", f"import_from={EXAMPLES}", *MLP], None),
    "Pendulum": (["env=pendulum", "rollout.episodes=1", *MLP], None),
    "CartPole": (["env=cartpole", *MLP], None),
    "CartPole, `policy=lstm`": (["env=cartpole", "policy=lstm", "strategy.population=64"], None),
    "Hopper": (["env=hopper", *MLP], "Hopper-v5"),
    "LunarLander": (["env=lunar_lander", *MLP], "LunarLander-v3"),
    "BipedalWalker": (["env=bipedal_walker", *MLP, "env.max_steps=300"], "BipedalWalker-v3"),
    "Pong, `policy=conv`": (["--config", str(EXAMPLES / "pong.yaml"), "strategy.population=8"], "Pong"),
}


def bare_steps_per_second(env_spec: EnvSpec, run: Path) -> float:
    """Replays the actions of the run's last policy, timing nothing but `env.step`."""
    locate_modules([env_spec.id], str(EXAMPLES))
    env, policy, steps, spent = env_spec.make(), Trained(run, "last").policy(), 0, 0.0
    episodes: list[list[Any]] = [[], []]
    for seed, actions in enumerate(episodes):
        observation, ended = env.reset(seed=seed)[0], False
        policy.reset()
        while not ended:
            actions.append(policy.act(observation))
            observation, _, terminated, truncated, _ = env.step(actions[-1])
            ended = terminated or truncated
    while spent < SECONDS:
        for seed, actions in enumerate(episodes):
            env.reset(seed=seed)
            started = time.perf_counter()
            for action in actions:
                env.step(action)
            steps, spent = steps + len(actions), spent + time.perf_counter() - started
    return steps / spent


def main() -> None:
    header("Task", "evorun", "Bare `step` in two processes", "Median share", "Range", "EvoTorch, one process")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for title, (settings, peers_id) in CASES.items():
            rounds = []
            for seed in range(ROUNDS):
                with trained(*settings, *USUAL, f"stop.seconds={2 * SECONDS}", f"seed={seed}") as run:
                    env_spec = Trained(run.folder).problem.filmable()
                    bare = sum(pool.map(bare_steps_per_second, [env_spec] * 2, [run.folder] * 2))
                    rounds.append((run.steps_per_second, bare, run.steps_per_second / bare))
            (ours, bare, share), shares = np.median(rounds, axis=0), np.array(rounds)[:, 2]
            theirs = peers_id and peer("evotorch_pgpe.py", 2 * SECONDS, peers_id, 16)["steps_per_second"]
            figures = f"{ours:,.0f}", f"{bare:,.0f}", f"{share:.0%}", f"{shares.min():.0%} to {shares.max():.0%}"
            row(title, *figures, f"{theirs:,.0f} ({ours / theirs:.1f}×)" if theirs else "")
