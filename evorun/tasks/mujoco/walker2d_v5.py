"""Walker2d, which must stay upright."""

from typing import Any

from evorun.tasks.mujoco import locomotion
from evorun.tasks.task import Task

KEYWORDS = locomotion.KEYWORDS


def task(env: Any) -> Task:
    return locomotion.locomotion_task(env, locomotion.upright(env), max_observed_speed=10.0)
