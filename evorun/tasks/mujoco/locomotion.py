"""What Gymnasium's planar robots share. The state is `qpos`, then `qvel`."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from evorun.compiler.lanes import Lanes, Mask, Slots, Table, convert, inlined, local, negate, table_of, where
from evorun.compiler.maths import clip
from evorun.physics.features import require
from evorun.physics.planar.model import Model
from evorun.physics.planar.reader import read_model
from evorun.physics.planar.stepping import simulate
from evorun.tasks.mujoco import BLOWN_UP, COMMON_KEYWORDS
from evorun.tasks.task import Outcome, Random, Task, between

KEYWORDS = {
    *COMMON_KEYWORDS,
    *("reset_noise_scale", "exclude_current_positions_from_observation", "forward_reward_weight", "ctrl_cost_weight"),
    *("healthy_reward", "terminate_when_unhealthy", "healthy_state_range", "healthy_z_range", "healthy_angle_range"),
}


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
    rest_pose: Table[float]
    reset_noise: float


@inlined
def reset(task: Locomotion, state: Slots[Lanes], random: Random) -> None:
    joints, noise = len(task.model.joints), task.reset_noise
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
    for i in range(len(task.healthy_ranges)):
        index, low, high = task.healthy_ranges[i]
        healthy &= (state[index] > low) & (state[index] < high)
    return healthy


@inlined
def step(task: Locomotion, state: Slots[Lanes], action: Slots[Lanes], measures: Slots[Lanes]) -> Outcome:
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
    measures[0] = where(healthy, convert(reward, task.healthy_reward), 0.0)
    return Outcome(reward + measures[0], negate(healthy) & task.ends_when_unhealthy)


def locomotion_task(
    env: Any, healthy: Iterable[HealthyRange] = (), max_observed_speed: float = math.inf, normal_speeds: bool = False
) -> Task:
    """`normal_speeds` is whether the speeds start from Gaussian noise, and not from uniform."""
    model = read_model(env.model)
    size = 2 * len(model.joints)
    require(isinstance(env.frame_skip, int) and env.frame_skip >= 1, "this frame_skip")
    locomotion = Locomotion(
        model=model,
        frame_skip=env.frame_skip,
        hidden_positions=size - env.observation_space.shape[0],
        max_observed_speed=max_observed_speed,
        forward_weight=float(env._forward_reward_weight),
        control_weight=float(env._ctrl_cost_weight),
        healthy_reward=float(getattr(env, "_healthy_reward", 0.0)),
        healthy_ranges=table_of(HealthyRange, healthy),
        ends_when_unhealthy=bool(getattr(env, "_terminate_when_unhealthy", False)),
        rest_pose=Table(env.init_qpos.tolist()),
        reset_noise=float(env._reset_noise_scale),
    )
    cost = 40 * size * env.frame_skip * (4 if model.rk4 else 2)
    more: dict[str, Any] = {"measures": ("reward_survive",), "normals": size * normal_speeds, "cost": cost}
    return Task(locomotion, reset, observe, step, size, env.observation_space, env.action_space, **more)


def upright(env: Any) -> list[HealthyRange]:
    return [HealthyRange(1, *env._healthy_z_range), HealthyRange(2, *env._healthy_angle_range)]
