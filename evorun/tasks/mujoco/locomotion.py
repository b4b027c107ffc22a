"""Gymnasium's Swimmer, Hopper, HalfCheetah and Walker2d (v5). The state is `qpos`, then `qvel`."""

import math
from typing import Any, NamedTuple

import numpy as np

from evorun.compiler.lanes import Lanes, Mask, Slots, Table, convert, inlined, local, negate, table_of, where
from evorun.compiler.maths import clip
from evorun.physics.planar.features import require
from evorun.physics.planar.model import Model
from evorun.physics.planar.reader import read_model
from evorun.physics.planar.stepping import simulate
from evorun.tasks.task import Outcome, Start, Task

KEYWORDS = {
    *("xml_file", "frame_skip", "reset_noise_scale", "exclude_current_positions_from_observation"),
    *("forward_reward_weight", "ctrl_cost_weight", "healthy_reward", "terminate_when_unhealthy"),
    *("healthy_state_range", "healthy_z_range", "healthy_angle_range"),
    *("default_camera_config", "width", "height", "camera_id", "camera_name"),  # these change only pictures
}
BLOWN_UP = 1e10  # MuJoCo's own bound on a sane position or velocity


class HealthyRange(NamedTuple):
    state_index: int
    low: float
    high: float


class Locomotion(NamedTuple):
    model: Model
    frame_skip: int
    hidden_positions: int
    max_observed_speed: float
    forward_weight: float
    control_weight: float
    healthy_reward: float
    healthy_ranges: Table[HealthyRange]
    ends_when_unhealthy: bool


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
    for i in range(len(task.healthy_ranges)):
        index, low, high = task.healthy_ranges[i]
        healthy &= (state[index] > low) & (state[index] < high)
    return healthy


@inlined
def step(task: Locomotion, state: Slots[Lanes], action: Slots[Lanes]) -> Outcome:
    joints = len(task.model.joints)
    position, velocity = local(state[0], joints), local(state[0], joints)
    for j in range(joints):
        position[j], velocity[j] = state[j], state[joints + j]
    simulate(task.model, position, velocity, action, task.frame_skip)

    reward = (position[0] - state[0]) * (task.forward_weight / (task.frame_skip * task.model.timestep))
    for m in range(len(action)):
        reward -= task.control_weight * action[m] * action[m]
    for j in range(joints):
        state[j], state[joints + j] = position[j], velocity[j]
        reward = where((abs(position[j]) <= BLOWN_UP) & (abs(velocity[j]) <= BLOWN_UP), reward, math.nan)
    healthy = _is_healthy(task, state)
    bonus = where(healthy, convert(reward, task.healthy_reward), 0.0)
    return Outcome(reward + bonus, negate(healthy) & task.ends_when_unhealthy, bonus)


def _state_vector(env: Any) -> Any:
    return env.state_vector()


def _healthy_ranges(env: Any, state_size: int) -> list[HealthyRange]:
    ranges = []
    if hasattr(env, "_healthy_z_range"):
        ranges += [HealthyRange(1, *env._healthy_z_range), HealthyRange(2, *env._healthy_angle_range)]
    if hasattr(env, "_healthy_state_range"):
        ranges += [HealthyRange(index, *env._healthy_state_range) for index in range(2, state_size)]
    return ranges


def task(env: Any) -> Task:
    model, name = read_model(env.model), type(env).__name__
    joints = len(model.joints)
    require(isinstance(env.frame_skip, int) and env.frame_skip >= 1, "this frame_skip")
    locomotion = Locomotion(
        model=model,
        frame_skip=env.frame_skip,
        hidden_positions=2 * joints - env.observation_space.shape[0],
        max_observed_speed=10.0 if name in ("HopperEnv", "Walker2dEnv") else math.inf,
        forward_weight=float(env._forward_reward_weight),
        control_weight=float(env._ctrl_cost_weight),
        healthy_reward=float(getattr(env, "_healthy_reward", 0.0)),
        healthy_ranges=table_of(HealthyRange, _healthy_ranges(env, 2 * joints)),
        ends_when_unhealthy=bool(getattr(env, "_terminate_when_unhealthy", False)),
    )
    noise = float(env._reset_noise_scale)
    start = [Start(value - noise, value + noise) for value in np.append(env.init_qpos, env.init_qvel).tolist()]
    if name == "HalfCheetahEnv":
        start[joints:] = [Start(value, value, noise) for value in env.init_qvel.tolist()]
    cost = 80 * joints * env.frame_skip * (4 if model.rk4 else 2)
    return Task(locomotion, observe, step, tuple(start), _state_vector, cost)
