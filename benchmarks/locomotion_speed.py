"""Whole-training steps a second with a linear policy and population 64, beside a bare `mj_step` loop."""

import time
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from benchmarks.harness import header, peer, row, trained, training_speed
from evorun import load_policy
from evorun.environments.making import EnvSpec

TASKS = {"swimmer": "Swimmer-v5", "hopper": "Hopper-v5", "half_cheetah": "HalfCheetah-v5", "walker2d": "Walker2d-v5"}
SETTINGS = ("policy.hidden=[]", "strategy.population=64", "stop.steps=1e7", "eval.score_episodes=1")
ROUNDS = 5  # in alternation, because a shared machine's speed drifts


def mj_step_speed(env_id: str, run: Path) -> float:
    """Environment steps a second when only `mj_step` is timed, in the gait that the run learned."""
    env: Any = EnvSpec(env_id).make().unwrapped
    policy, spent, steps = load_policy(run), 0.0, 10_000
    for step in range(steps):
        if step % 1000 == 0 or not getattr(env, "is_healthy", True):
            env.reset(seed=step)
        env.data.ctrl[:] = policy.act(env._get_obs())
        started = time.perf_counter()
        mujoco.mj_step(env.model, env.data, env.frame_skip)
        spent += time.perf_counter() - started
    return steps / spent


def one_round(name: str, env_id: str) -> tuple[float, float, float]:
    with trained(f"env={name}", *SETTINGS, "workers=1") as run:
        one, bare = run.steps_per_second, mj_step_speed(env_id, run.folder)
    return bare, one, training_speed(f"env={name}", *SETTINGS, "workers=2")


def main() -> None:
    header("Task", "`mj_step`", "evorun, 1 thread", "Ratio of medians", "2 threads", "Gain")
    on_one_thread = {}
    for name, env_id in TASKS.items():
        bare, one, two = np.median([one_round(name, env_id) for _ in range(ROUNDS)], axis=0)
        row(
            env_id,
            f"{bare:,.0f}",
            f"{one / 1e6:.2f} M",
            f"{one / bare:.0f}×",
            f"{two / 1e6:.2f} M",
            f"{two / one:.2f}×",
        )
        on_one_thread[name] = one
    print()
    header("Hopper-v5, one process", "Steps a second", "evorun on 1 thread is")
    for title, script in (("EvoTorch's PGPE", "evotorch_pgpe.py"), ("SB3's ARS", "sb3_ars.py")):
        theirs = peer(script, 10, "Hopper-v5", 0)["steps_per_second"]
        row(title, f"{theirs:,.0f}", f"{on_one_thread['hopper'] / theirs:,.0f}×")
