"""Humanoid, which is to move its centre of mass along x and stay upright."""

import math
from typing import Any, NamedTuple

from evorun.compiler.lanes import Lanes, Slots, convert, inlined, negate, where
from evorun.compiler.maths import clip
from evorun.physics.spatial.model import Layout
from evorun.physics.spatial.reader import read_model
from evorun.tasks.mujoco import COMMON_KEYWORDS
from evorun.tasks.mujoco.robot import Robot, Seen, advance_along, effort, plain, robot_task, squared_contact_forces
from evorun.tasks.task import Outcome, Task

BODY_KEYWORDS = {
    *COMMON_KEYWORDS,
    *("ctrl_cost_weight", "reset_noise_scale", "exclude_current_positions_from_observation"),
    *(f"include_{name}_in_observation" for name in ("cinert", "cvel", "qfrc_actuator", "cfrc_ext")),
}
KEYWORDS = {
    *BODY_KEYWORDS,
    *("forward_reward_weight", "contact_cost_weight", "contact_cost_range"),
    *("healthy_reward", "healthy_z_range", "terminate_when_unhealthy"),
}


class Costs(NamedTuple):
    control_weight: float
    contact_weight: float
    least_for_contact: float
    most_for_contact: float


class Rules(NamedTuple):
    costs: Costs
    speed_weight: float
    healthy_reward: float
    ends_when_unhealthy: int
    lowest: float
    highest: float


@inlined
def cost(humanoid: Robot, costs: Costs, state: Slots[Lanes], action: Slots[Lanes]) -> Lanes:
    contact = costs.contact_weight * squared_contact_forces(humanoid, state, -math.inf, math.inf)
    return costs.control_weight * effort(action) + clip(contact, costs.least_for_contact, costs.most_for_contact)


@inlined
def step(humanoid: Robot, state: Slots[Lanes], action: Slots[Lanes], measures: Slots[Lanes]) -> Outcome:
    rules = humanoid.rules[0]
    reward = advance_along(humanoid, state, action, humanoid.model.layout[0].centre_of_mass) * rules.speed_weight
    reward -= cost(humanoid, rules.costs, state, action)
    healthy = (state[2] > rules.lowest) & (state[2] < rules.highest)
    measures[0] = where(healthy, convert(reward, rules.healthy_reward), 0.0)
    return Outcome(reward + measures[0], negate(healthy) & (rules.ends_when_unhealthy != 0))


def seen_by(env: Any, layout: Layout) -> list[Seen]:
    """Without the world's readings, and the motors' forces on the free joint."""
    optional = {
        "cinert": plain(layout.cinert + 10, layout.cvel),
        "cvel": plain(layout.cvel + 6, layout.qfrc_actuator),
        "qfrc_actuator": plain(layout.qfrc_actuator + 6, layout.qfrc_constraint),
        "cfrc_ext": plain(layout.cfrc_ext + 6, layout.centre_of_mass),
    }
    parts = (part for name, part in optional.items() if getattr(env, f"_include_{name}_in_observation") is True)
    return sum(parts, plain(2 * bool(env._exclude_current_positions_from_observation), layout.cinert))


def task(env: Any) -> Task:
    model, costs = (
        read_model(env.model),
        Costs(env._ctrl_cost_weight, env._contact_cost_weight, *env._contact_cost_range),
    )
    ends = bool(env._terminate_when_unhealthy)
    rules = Rules(costs, env._forward_reward_weight, env._healthy_reward, ends, *env._healthy_z_range)
    return robot_task(env, model, rules, seen_by(env, model.layout[0]), step, (env._reset_noise_scale,) * 2)
