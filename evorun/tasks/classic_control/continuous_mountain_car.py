"""MountainCar with a continuous push."""

from typing import Any

from evorun.compiler.lanes import Lanes, Slots, inlined, where
from evorun.tasks.classic_control.mountain_car import Valley, drive, observe, reset, valley_of
from evorun.tasks.task import Outcome, Task

KEYWORDS = {"goal_velocity"}


@inlined
def step(valley: Valley, state: Slots[Lanes], action: Slots[Lanes], _measures: Slots[Lanes]) -> Outcome:
    reached = drive(valley, state, action[0])
    effort = 0.1 * action[0] * action[0]
    return Outcome(where(reached, 100.0 - effort, -effort), reached)


def task(env: Any) -> Task:
    return Task(valley_of(env, env.power), reset, observe, step, 2, env.observation_space, env.action_space)
