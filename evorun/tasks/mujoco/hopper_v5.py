"""Hopper, which must stay upright and keep its state within bounds."""

from typing import Any

from evorun.tasks.mujoco import locomotion
from evorun.tasks.task import Task

KEYWORDS = locomotion.KEYWORDS


def task(env: Any) -> Task:
    tame = [locomotion.HealthyRange(index, *env._healthy_state_range) for index in range(2, 2 * env.model.nv)]
    return locomotion.locomotion_task(env, [*locomotion.upright(env), *tame], max_observed_speed=10.0)
