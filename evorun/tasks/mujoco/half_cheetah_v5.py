"""HalfCheetah, which runs on whether or not it is upright."""

from typing import Any

from evorun.tasks.mujoco import locomotion
from evorun.tasks.task import Task

KEYWORDS = locomotion.KEYWORDS


def task(env: Any) -> Task:
    return locomotion.locomotion_task(env, normal_speeds=True)
