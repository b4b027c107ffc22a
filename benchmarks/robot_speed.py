"""Whole-training steps a second with a linear policy on the whole observation, beside MuJoCo and EnvPool."""

import time
from typing import Any

import numpy as np
from mujoco.batch import Batch

from benchmarks.harness import header, peer, row, trained, training_speed
from benchmarks.locomotion_speed import mj_step_speed
from evorun.environments.making import EnvSpec

TASKS = {"ant": "Ant-v5", "humanoid": "Humanoid-v5"}
SETTINGS = ("policy.hidden=[]", "policy.reads=null", "strategy.sigma=0.01", "stop.steps=1.5e6", "eval.score_episodes=1")
ROUNDS = 3  # in alternation, because a shared machine's speed drifts


def batch_speed(env_id: str) -> float:
    """Of `mujoco.batch` on two threads, in the first 20 steps under random actions."""
    env: Any = EnvSpec(env_id).make().unwrapped
    batch, space, generator = Batch(env.model, nsim=256, nthread=2), env.action_space, np.random.default_rng(0)
    controls, started = batch.bind("ctrl"), time.perf_counter()
    for _ in range(20):
        controls[:] = generator.uniform(space.low, space.high, controls.shape)
        batch.step(nstep=env.frame_skip)
    return 20 * len(controls) / (time.perf_counter() - started)


def one_round(name: str, env_id: str) -> tuple[float, ...]:
    with trained(f"env={name}", *SETTINGS, "workers=1") as run:
        one, bare = run.steps_per_second, mj_step_speed(env_id, run.folder)
    two = training_speed(f"env={name}", *SETTINGS, "workers=2")
    return bare, one, two, batch_speed(env_id), peer("envpool_steps.py", env_id, 2)["steps_per_second"]


def main() -> None:
    header("Task", "`mj_step`", "evorun, 1 thread", "Ratio", "2 threads", "Gain", "`mujoco.batch`, 2", "EnvPool, 2")
    for name, env_id in TASKS.items():
        bare, one, two, *peers = np.median([one_round(name, env_id) for _ in range(ROUNDS)], axis=0)
        ours = f"{one:,.0f}", f"{one / bare:.0f}×", f"{two:,.0f}", f"{two / one:.2f}×"
        row(env_id, f"{bare:,.0f}", *ours, *(f"{speed:,.0f} ({two / speed:.0f}×)" for speed in peers))
