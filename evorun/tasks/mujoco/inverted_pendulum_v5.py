"""A pole on a cart, which earns one for each step that it stays near upright."""

from typing import Any

from evorun.compiler.lanes import Lanes, Slots, convert, inlined, where
from evorun.physics.spatial.reader import read_model
from evorun.tasks.mujoco import COMMON_KEYWORDS
from evorun.tasks.mujoco.robot import Robot, advance, plain, robot_task
from evorun.tasks.task import Outcome, Task

KEYWORDS = {*COMMON_KEYWORDS, "reset_noise_scale"}
_MAX_ANGLE = 0.2


@inlined
def step(cart: Robot, state: Slots[Lanes], action: Slots[Lanes], measures: Slots[Lanes]) -> Outcome:
    poison = advance(cart, state, action)
    has_fallen = abs(state[1]) > _MAX_ANGLE
    measures[0] = where(has_fallen, 0.0, convert(poison, 1.0))
    return Outcome(poison + measures[0], has_fallen)


def task(env: Any) -> Task:
    model = read_model(env.model)
    return robot_task(env, model, plain(0, model.layout[0].cinert), step)
