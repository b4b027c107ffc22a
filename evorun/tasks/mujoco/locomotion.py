"""What Gymnasium's planar robots share. The state is `qpos`, then `qvel`, then the pressure on any `feet`."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from evorun.compiler.data import Data, data_of
from evorun.compiler.lanes import Lanes, Mask, Slots, Table, convert, inlined, local, negate, where
from evorun.compiler.maths import clip
from evorun.physics.features import require
from evorun.physics.planar.model import Model
from evorun.physics.planar.reader import read_model
from evorun.physics.planar.stepping import simulate
from evorun.tasks.mujoco import BLOWN_UP, COMMON_KEYWORDS
from evorun.tasks.mujoco.settings import (
    CONTROL_WEIGHT,
    HEALTHY_REWARD,
    RESET_NOISE,
    SPEED_WEIGHT,
    Settings,
    scales_of,
    setting,
    settings_of,
)
from evorun.tasks.task import Drawn, Outcome, Random, Task, between

KEYWORDS = {
    *COMMON_KEYWORDS,
    *("reset_noise_scale", "exclude_current_positions_from_observation", "forward_reward_weight", "ctrl_cost_weight"),
    *("healthy_reward", "terminate_when_unhealthy", "healthy_state_range", "healthy_z_range", "healthy_angle_range"),
}


class HealthyRange(NamedTuple):
    state_index: int
    low: float
    high: float


class Pace(NamedTuple):
    frame_skip: int
    inverse_duration: float


class Locomotion(NamedTuple):
    model: Model
    settings: Settings
    pace: Data[Pace]
    hidden_positions: int
    max_observed_speed: float
    watched: Table[int]  # the places in the state of `healthy_ranges`, which the compiler must know
    healthy_ranges: Data[HealthyRange]
    ends_when_unhealthy: bool
    rest_pose: Table[float]
    feet: Table[int] = Table()


@inlined
def reset(task: Locomotion, state: Slots[Lanes], random: Random) -> None:
    joints, noise = len(task.model.joints), setting(task.settings, state, RESET_NOISE)
    for j in range(joints):
        state[j] = between(task.rest_pose[j] - noise, task.rest_pose[j] + noise, random.uniform[j])
        at = joints + j
        state[at] = noise * random.normal[at] if len(random.normal) else between(-noise, noise, random.uniform[at])


@inlined
def observe(task: Locomotion, state: Slots[Lanes], observation: Slots[Lanes]) -> None:
    joints, fastest = len(task.model.joints), task.max_observed_speed
    for j in range(joints):
        if j >= task.hidden_positions:
            observation[j - task.hidden_positions] = state[j]
        observation[joints + j - task.hidden_positions] = clip(state[joints + j], -fastest, fastest)


@inlined
def _is_healthy(task: Locomotion, state: Slots[Lanes]) -> Mask:
    healthy = convert(state[0], 1.0) > 0.0
    for i in range(len(task.watched)):
        index, (_, low, high) = task.watched[i], task.healthy_ranges[i]
        healthy &= (state[index] > low) & (state[index] < high)
    return healthy


@inlined
def step(task: Locomotion, state: Slots[Lanes], action: Slots[Lanes], measures: Slots[Lanes]) -> Outcome:
    joints = len(task.model.joints)
    position, velocity = local(state[0], joints), local(state[0], joints)
    for j in range(joints):
        position[j], velocity[j] = state[j], state[joints + j]
    pressure = local(state[0], len(task.model.bodies))
    simulate(task.model, scales_of(task.settings, state), position, velocity, action, task.pace[0].frame_skip, pressure)
    for foot in range(len(task.feet)):
        state[2 * joints + foot] = pressure[task.feet[foot]]

    reward = (position[0] - state[0]) * (setting(task.settings, state, SPEED_WEIGHT) * task.pace[0].inverse_duration)
    for m in range(len(action)):
        reward -= setting(task.settings, state, CONTROL_WEIGHT) * action[m] * action[m]
    for j in range(joints):
        state[j], state[joints + j] = position[j], velocity[j]
        reward = where((abs(position[j]) <= BLOWN_UP) & (abs(velocity[j]) <= BLOWN_UP), reward, math.nan)
    healthy = _is_healthy(task, state)
    measures[0] = where(healthy, setting(task.settings, state, HEALTHY_REWARD), 0.0)
    return Outcome(reward + measures[0], negate(healthy) & task.ends_when_unhealthy)


def locomotion_task(
    env: Any, healthy: Sequence[HealthyRange] = (), max_observed_speed: float = math.inf, normal_speeds: bool = False
) -> Task:
    """`normal_speeds` is whether the speeds start from Gaussian noise, and not from uniform."""
    model = read_model(env.model)
    size = 2 * len(model.joints)
    require(isinstance(env.frame_skip, int) and env.frame_skip >= 1, "this frame_skip")
    locomotion = Locomotion(
        model=model,
        settings=settings_of(env),
        pace=data_of(Pace, [Pace(env.frame_skip, 1 / env.dt)]),
        hidden_positions=size - env.observation_space.shape[0],
        max_observed_speed=max_observed_speed,
        watched=Table(bounds.state_index for bounds in healthy),
        healthy_ranges=data_of(HealthyRange, healthy),
        ends_when_unhealthy=bool(getattr(env, "_terminate_when_unhealthy", False)),
        rest_pose=Table(env.init_qpos.tolist()),
    )
    joints = len(model.joints)
    return Task(
        *(locomotion, reset, observe, step, size, env.observation_space, env.action_space),
        measures=("reward_survive",),
        normals=size * normal_speeds,
        drawn=(Drawn(0, joints), Drawn(joints, size, is_normal=normal_speeds)),
        cost=40 * size * env.frame_skip * (4 if model.rk4 else 2),
    )


def upright(env: Any) -> list[HealthyRange]:
    return [HealthyRange(1, *env._healthy_z_range), HealthyRange(2, *env._healthy_angle_range)]
