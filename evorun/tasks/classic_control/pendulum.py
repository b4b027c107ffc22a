"""Pendulum swing-up. The state is θ (zero when upright) and θ̇."""

import math
from typing import Any, NamedTuple

from evorun.compiler.lanes import Lanes, Slots, inlined
from evorun.compiler.maths import clip, sin_cos, wrap_angle
from evorun.tasks.task import Outcome, Random, Task, between

KEYWORDS = {"g"}


class Pendulum(NamedTuple):
    gravity_gain: float
    torque_gain: float
    timestep: float
    max_speed: float


@inlined
def reset(_: Pendulum, state: Slots[Lanes], random: Random) -> None:
    state[0], state[1] = between(-math.pi, math.pi, random.uniform[0]), between(-1.0, 1.0, random.uniform[1])


@inlined
def observe(_: Pendulum, state: Slots[Lanes], observation: Slots[Lanes]) -> None:
    observation[1], observation[0] = sin_cos(state[0])
    observation[2] = state[1]


@inlined
def step(pendulum: Pendulum, state: Slots[Lanes], action: Slots[Lanes], _measures: Slots[Lanes]) -> Outcome:
    angle, spin, torque = state[0], state[1], action[0]
    error = wrap_angle(angle)
    cost = error * error + 0.1 * spin * spin + 0.001 * torque * torque
    sine, _ = sin_cos(angle)
    spin += (pendulum.gravity_gain * sine + pendulum.torque_gain * torque) * pendulum.timestep
    state[1] = clip(spin, -pendulum.max_speed, pendulum.max_speed)
    state[0] = angle + state[1] * pendulum.timestep
    return Outcome(-cost, False)


def task(env: Any) -> Task:
    pendulum = Pendulum(
        gravity_gain=3 * env.g / (2 * env.l),
        torque_gain=3 / (env.m * env.l**2),
        timestep=env.dt,
        max_speed=float(env.max_speed),
    )
    return Task(pendulum, reset, observe, step, 2, env.observation_space, env.action_space)
