"""Acrobot, with the equations of Sutton and Barto's book. The state is θ₁, θ₂, θ̇₁, θ̇₂."""

from typing import Any, NamedTuple

from evorun.compiler.lanes import Lanes, Slots, convert, inlined, local, where
from evorun.compiler.maths import clip, sin_cos, wrap_angle
from evorun.physics.integrators import RK4_STAGES
from evorun.tasks.task import Outcome, Random, Task, between

KEYWORDS: set[str] = set()
GRAVITY = 9.8


class Acrobot(NamedTuple):
    shoulder_inertia: float  # of both links about the shoulder, less the coupling
    elbow_inertia: float  # of the lower link about the elbow
    coupling: float
    upper_weight: float  # gravity's torque on a level link
    lower_weight: float
    timestep: float
    max_shoulder_spin: float
    max_elbow_spin: float


@inlined
def reset(_: Acrobot, state: Slots[Lanes], random: Random) -> None:
    for i in range(len(state)):
        state[i] = between(-0.1, 0.1, random.uniform[i])


@inlined
def observe(_: Acrobot, state: Slots[Lanes], observation: Slots[Lanes]) -> None:
    observation[1], observation[0] = sin_cos(state[0])
    observation[3], observation[2] = sin_cos(state[1])
    observation[4], observation[5] = state[2], state[3]


@inlined
def _rates(arm: Acrobot, state: Slots[Lanes], torque: Lanes, rates: Slots[Lanes]) -> None:
    shoulder_spin, elbow_spin = state[2], state[3]
    sin1, cos1 = sin_cos(state[0])
    sin2, cos2 = sin_cos(state[1])
    d1 = arm.shoulder_inertia + 2.0 * arm.coupling * cos2
    d2 = arm.elbow_inertia + arm.coupling * cos2
    swing = arm.coupling * sin2
    phi2 = arm.lower_weight * (sin1 * cos2 + cos1 * sin2)
    phi1 = arm.upper_weight * sin1 + phi2 - swing * elbow_spin * (elbow_spin + 2.0 * shoulder_spin)
    elbow_torque = torque + d2 / d1 * phi1 - swing * shoulder_spin * shoulder_spin - phi2
    rates[0], rates[1] = shoulder_spin, elbow_spin
    rates[3] = elbow_torque / (arm.elbow_inertia - d2 / d1 * d2)
    rates[2] = -(d2 * rates[3] + phi1) / d1


@inlined
def step(arm: Acrobot, state: Slots[Lanes], action: Slots[Lanes], _measures: Slots[Lanes]) -> Outcome:
    start, trial, rates = local(state[0], 4), local(state[0], 4), local(state[0], 4)
    for i in range(4):
        start[i] = trial[i] = state[i]
    for stage in range(len(RK4_STAGES)):
        weight, advance = RK4_STAGES[stage]
        _rates(arm, trial, action[0] - 1.0, rates)
        for i in range(4):
            state[i] += weight * arm.timestep * rates[i]
            trial[i] = start[i] + advance * arm.timestep * rates[i]

    state[0], state[1] = wrap_angle(state[0]), wrap_angle(state[1])
    state[2] = clip(state[2], -arm.max_shoulder_spin, arm.max_shoulder_spin)
    state[3] = clip(state[3], -arm.max_elbow_spin, arm.max_elbow_spin)
    tip_height = -sin_cos(state[0])[1] - sin_cos(state[0] + state[1])[1]
    reached = tip_height > 1.0
    return Outcome(where(reached, 0.0, convert(tip_height, -1.0)), reached)


def task(env: Any) -> Task:
    upper_mass, lower_mass, upper_length = env.LINK_MASS_1, env.LINK_MASS_2, env.LINK_LENGTH_1
    upper_centre, lower_centre = env.LINK_COM_POS_1, env.LINK_COM_POS_2
    elbow_inertia = lower_mass * lower_centre**2 + env.LINK_MOI
    upper_inertia = upper_mass * upper_centre**2 + env.LINK_MOI
    arm = Acrobot(
        shoulder_inertia=upper_inertia + lower_mass * upper_length**2 + elbow_inertia,
        elbow_inertia=elbow_inertia,
        coupling=lower_mass * upper_length * lower_centre,
        upper_weight=(upper_mass * upper_centre + lower_mass * upper_length) * GRAVITY,
        lower_weight=lower_mass * lower_centre * GRAVITY,
        timestep=env.dt,
        max_shoulder_spin=env.MAX_VEL_1,
        max_elbow_spin=env.MAX_VEL_2,
    )
    return Task(arm, reset, observe, step, 4, env.observation_space, env.action_space, cost=300)
