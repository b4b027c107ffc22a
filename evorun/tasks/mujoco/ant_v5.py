"""Ant, and any robot that is to move its main body along x while it stays at a height."""

from typing import Any, NamedTuple

from evorun.compiler.lanes import Lanes, Slots, convert, inlined, negate, where
from evorun.physics.spatial.reader import read_model
from evorun.tasks.mujoco import COMMON_KEYWORDS
from evorun.tasks.mujoco.robot import Robot, Seen, advance_along, effort, plain, robot_task, squared_contact_forces
from evorun.tasks.task import Outcome, Task

KEYWORDS = {
    *COMMON_KEYWORDS,
    *("forward_reward_weight", "ctrl_cost_weight", "contact_cost_weight", "contact_force_range", "main_body"),
    *("healthy_reward", "healthy_z_range", "terminate_when_unhealthy", "reset_noise_scale"),
    *("exclude_current_positions_from_observation", "include_cfrc_ext_in_observation"),
}


class Rules(NamedTuple):
    speed_weight: float
    control_weight: float
    contact_weight: float
    healthy_reward: float
    ends_when_unhealthy: int
    least_force: float
    most_force: float
    lowest: float
    highest: float


@inlined
def step(ant: Robot, state: Slots[Lanes], action: Slots[Lanes], measures: Slots[Lanes]) -> Outcome:
    rules = ant.rules[0]
    reward = advance_along(ant, state, action, ant.model.layout[0].markers) * rules.speed_weight
    reward -= rules.control_weight * effort(action)
    reward -= rules.contact_weight * squared_contact_forces(ant, state, rules.least_force, rules.most_force)
    healthy = (state[2] >= rules.lowest) & (state[2] <= rules.highest)
    measures[0] = where(healthy, convert(reward, rules.healthy_reward), 0.0)
    return Outcome(reward + measures[0], negate(healthy) & (rules.ends_when_unhealthy != 0))


def task(env: Any) -> Task:
    model = read_model(env.model, marked_bodies=[env.data.body(env._main_body).id])
    layout, (least, most) = model.layout[0], env._contact_force_range
    seen = plain(2 * bool(env._exclude_current_positions_from_observation), layout.cinert)
    if env._include_cfrc_ext_in_observation:
        seen += [Seen(at, least, most) for at in range(layout.cfrc_ext + 6, layout.centre_of_mass)]
    weights = env._forward_reward_weight, env._ctrl_cost_weight, env._contact_cost_weight, env._healthy_reward
    rules = Rules(*weights, bool(env._terminate_when_unhealthy), least, most, *env._healthy_z_range)
    return robot_task(env, model, rules, seen, step, (env._reset_noise_scale,) * 2, normal_speeds=True)
