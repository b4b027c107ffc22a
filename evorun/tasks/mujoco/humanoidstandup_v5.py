"""The humanoid, which starts on its back and earns its torso's height."""

from typing import Any

from evorun.compiler.lanes import Lanes, Slots, inlined
from evorun.physics.spatial.reader import read_model
from evorun.tasks.mujoco.humanoid_v5 import BODY_KEYWORDS, ContactCosts, cost, seen_by
from evorun.tasks.mujoco.robot import Robot, advance, robot_task
from evorun.tasks.task import Outcome, Task

KEYWORDS = {*BODY_KEYWORDS, "impact_cost_weight", "impact_cost_range", "uph_cost_weight"}  # Gymnasium ignores the last


@inlined
def step(humanoid: Robot, state: Slots[Lanes], action: Slots[Lanes], _measures: Slots[Lanes]) -> Outcome:
    reward = advance(humanoid, state, action) + 1.0
    reward += state[2] / humanoid.model.options[0].timestep - cost(humanoid, humanoid.rules[0], state, action)
    return Outcome(reward, False)


def task(env: Any) -> Task:
    model, costs = read_model(env.model), ContactCosts(*env._impact_cost_range)
    return robot_task(env, model, seen_by(env, model.layout[0]), step, costs)
