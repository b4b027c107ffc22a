"""Ant, and any robot that is to move its main body along x while it stays at a height."""

from typing import Any, NamedTuple

from evorun.compiler.lanes import Lanes, Slots, inlined, negate, where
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

KEYWORDS = {
    *COMMON_KEYWORDS,
    *("forward_reward_weight", "ctrl_cost_weight", "contact_cost_weight", "contact_force_range", "main_body"),
    *("healthy_reward", "healthy_z_range", "terminate_when_unhealthy", "reset_noise_scale"),
    *("exclude_current_positions_from_observation", "include_cfrc_ext_in_observation"),
}


class Rules(NamedTuple):
    ends_when_unhealthy: int
    least_force: float
    most_force: float
    lowest: float
    highest: float


@inlined
def step(ant: Robot, state: Slots[Lanes], action: Slots[Lanes], measures: Slots[Lanes]) -> Outcome:
    rules, settings = ant.rules[0], ant.settings
    reward = advance_along(ant, state, action, ant.model.layout[0].markers) * setting(settings, state, SPEED_WEIGHT)
    reward -= setting(settings, state, CONTROL_WEIGHT) * effort(action)
    contacts = squared_contact_forces(ant, state, rules.least_force, rules.most_force)
    reward -= setting(settings, state, CONTACT_WEIGHT) * contacts
    healthy = (state[2] >= rules.lowest) & (state[2] <= rules.highest)
    measures[0] = where(healthy, setting(settings, state, HEALTHY_REWARD), 0.0)
    return Outcome(reward + measures[0], negate(healthy) & (rules.ends_when_unhealthy != 0))


def task(env: Any) -> Task:
    model = read_model(env.model, marked_bodies=[env.data.body(env._main_body).id])
    layout, (least, most) = model.layout[0], env._contact_force_range
    seen = plain(2 * bool(env._exclude_current_positions_from_observation), layout.cinert)
    if env._include_cfrc_ext_in_observation:
        seen += [Seen(at, least, most) for at in range(layout.cfrc_ext + 6, layout.centre_of_mass)]
    rules = Rules(bool(env._terminate_when_unhealthy), least, most, *env._healthy_z_range)
    return robot_task(env, model, seen, step, rules, normal_speeds=True)
