"""From accelerations to the next state, as MuJoCo's integrators go."""

from typing import NamedTuple

from evorun.compiler.data import room
from evorun.compiler.lanes import Lanes, Slots, Table, convert, inlined, local, sqrt
from evorun.compiler.maths import maximum, polynomial, sin_cos
from evorun.physics.integrators import IMPLICIT_FAST, RK4_STAGES
from evorun.physics.spatial.articulated import Factors, carry_inward, carry_outward, divide, factorise
from evorun.physics.spatial.forces import Drive, set_own_inertia
from evorun.physics.spatial.kinematics import Pose
from evorun.physics.spatial.model import Model
from evorun.physics.spatial.vectors import (
    TINY,
    Quaternion,
    Vec,
    composed,
    cross,
    dot,
    moved,
    put_vec,
    scaled,
    unit_quaternion_at,
    vec_at,
    zero_spatial,
    zero_vec,
)

_CORRECTION = Table((1 / 12, 1 / 720, 1 / 30240, 1 / 1209600, 1 / 47900160))  # (1 − ½θ·cot ½θ)/θ², in θ²


class Trial(NamedTuple):
    """The state at which forces are found, and Runge and Kutta's weighted sums so far."""

    position: Slots[Lanes]
    velocity: Slots[Lanes]
    turns: Slots[Vec]  # of each ball since the step began
    mean_velocity: Slots[Lanes]
    mean_acceleration: Slots[Lanes]


@inlined
def begin_step(model: Model, state: Slots[Lanes], trial: Trial) -> None:
    speeds = model.layout[0].qvel
    for i in range(speeds):
        trial.position[i] = state[i]
    for dof in range(len(model.dofs)):
        trial.velocity[dof], trial.mean_velocity[dof], trial.mean_acceleration[dof] = state[speeds + dof], 0.0, 0.0
    for b in range(len(model.balls)):
        trial.turns[b] = zero_vec(state[0])


@inlined
def _move(model: Model, start: Slots[Lanes], velocity: Slots[Lanes], time: Lanes, end: Slots[Lanes]) -> None:
    for i in range(len(model.scalars)):
        coordinate, dof = model.scalars[i]
        end[coordinate] = start[coordinate] + time * velocity[dof]
    for b in range(len(model.balls)):
        at, spin = model.balls[b].coordinate, vec_at(velocity, model.balls[b].dof)
        speed = sqrt(dot(spin, spin))
        sine, cosine = sin_cos(0.5 * time * speed)
        turned = composed(unit_quaternion_at(start, at), Quaternion(cosine, scaled(spin, sine / maximum(speed, TINY))))
        end[at] = turned.w
        put_vec(end, at + 1, turned.v)


@inlined
def rk4_stage(model: Model, stage: int, acceleration: Slots[Lanes], state: Slots[Lanes], trial: Trial) -> None:
    """Sets the next trial, or after the last stage the state."""
    speeds, step = model.layout[0].qvel, convert(state[0], model.options[0].timestep)
    weight, time = convert(step, RK4_STAGES[stage][0]), step * RK4_STAGES[stage][1]
    for b in range(len(model.balls)):  # rotations do not commute, which Munthe-Kaas 1999 corrects for
        dof, turn = model.balls[b].dof, trial.turns[b]
        spin = vec_at(trial.velocity, dof)
        twist = cross(turn, spin)
        spin = moved(
            moved(spin, twist, convert(step, 0.5)), cross(turn, twist), polynomial(dot(turn, turn), _CORRECTION)
        )
        put_vec(trial.velocity, dof, spin)
        trial.turns[b] = scaled(spin, time)
    for dof in range(len(model.dofs)):
        trial.mean_velocity[dof] += weight * trial.velocity[dof]
        trial.mean_acceleration[dof] += weight * acceleration[dof]
    if stage < len(RK4_STAGES) - 1:
        _move(model, state, trial.velocity, time, trial.position)
        for dof in range(len(model.dofs)):
            trial.velocity[dof] = state[speeds + dof] + time * acceleration[dof]
    else:
        _move(model, state, trial.mean_velocity, step, state)
        for dof in range(len(model.dofs)):
            state[speeds + dof] += step * trial.mean_acceleration[dof]


@inlined
def euler_step(
    model: Model,
    pose: Pose,
    drive: Drive,
    factors: Factors,
    acceleration: Slots[Lanes],
    state: Slots[Lanes],
) -> None:
    """Semi-implicit, and implicit in the damping B: (M + hB)·a' = M·a, so a' = a − (M + hB)⁻¹·hB·a.

    With `implicitfast`, B includes the servos'.
    """
    speeds, step = model.layout[0].qvel, convert(state[0], model.options[0].timestep)
    forces, correction = local(step, room(model.dofs)), local(step, room(model.dofs))
    wrenches = local(zero_spatial(step), room(model.links))
    for n in range(len(model.links)):
        wrenches[n], factors.stale[n] = zero_spatial(step), True
        set_own_inertia(model, pose, n, factors.inertias)
    for dof in range(len(model.dofs)):
        servos = drive.damping[dof] if model.options[0].integrator == IMPLICIT_FAST else 0.0
        damping = step * (servos + model.dofs[dof].damping)
        factors.armature[dof] = model.dofs[dof].armature + damping
        forces[dof] = damping * acceleration[dof]
    factorise(model, pose, factors)
    carry_inward(model, pose, factors, wrenches, forces)
    divide(model, factors, forces, correction)
    carry_outward(model, pose, factors, correction, wrenches)
    velocity = forces
    for dof in range(len(model.dofs)):
        velocity[dof] = state[speeds + dof] = state[speeds + dof] + step * (acceleration[dof] - correction[dof])
    _move(model, state, velocity, step, state)
