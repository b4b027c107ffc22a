"""Humanoid, which is to move its centre of mass along x and stay upright."""

import math
from typing import Any, NamedTuple

from evorun.compiler.lanes import Lanes, Slots, inlined, negate, where
from evorun.compiler.maths import clip
from evorun.physics.spatial.model import Layout
from evorun.physics.spatial.reader import read_model
from evorun.tasks.mujoco import COMMON_KEYWORDS
from evorun.tasks.mujoco.robot import Robot, Seen, advance_along, effort, plain, robot_task, squared_contact_forces
from evorun.tasks.mujoco.settings import (
    CONTACT_WEIGHT,
    CONTROL_WEIGHT,
    HEALTHY_REWARD,
    SPEED_WEIGHT,
    setting,
)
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


class ContactCosts(NamedTuple):
    least: float
    most: float


class Rules(NamedTuple):
    costs: ContactCosts
    ends_when_unhealthy: int
    lowest: float
    highest: float


@inlined
def cost(humanoid: Robot, costs: ContactCosts, state: Slots[Lanes], action: Slots[Lanes]) -> Lanes:
    settings = humanoid.settings
    contact = setting(settings, state, CONTACT_WEIGHT) * squared_contact_forces(humanoid, state, -math.inf, math.inf)
    return setting(settings, state, CONTROL_WEIGHT) * effort(action) + clip(contact, costs.least, costs.most)


@inlined
def step(humanoid: Robot, state: Slots[Lanes], action: Slots[Lanes], measures: Slots[Lanes]) -> Outcome:
    rules, settings, centre = humanoid.rules[0], humanoid.settings, humanoid.model.layout[0].centre_of_mass
    reward = advance_along(humanoid, state, action, centre) * setting(settings, state, SPEED_WEIGHT)
    reward -= cost(humanoid, rules.costs, state, action)
    healthy = (state[2] > rules.lowest) & (state[2] < rules.highest)
    measures[0] = where(healthy, setting(settings, state, HEALTHY_REWARD), 0.0)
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
    model, costs = read_model(env.model), ContactCosts(*env._contact_cost_range)
    rules = Rules(costs, bool(env._terminate_when_unhealthy), *env._healthy_z_range)
    return robot_task(env, model, seen_by(env, model.layout[0]), step, rules)
