"""The smooth forces: motors, springs and dampers on the joints, and gravity and inertia on the links."""

from typing import NamedTuple

from evorun.compiler.lanes import Lanes, Slots, inlined, where
from evorun.compiler.maths import clip
from evorun.physics.spatial.inertia import Symmetric, full, isotropic, plus_outer, rigid_inertia, set_rigid
from evorun.physics.spatial.kinematics import Pose, point_on
from evorun.physics.spatial.model import Mass, Model
from evorun.physics.spatial.vectors import (
    Matrix,
    Spatial,
    Vec,
    axis_and_angle,
    composed,
    cross,
    minus,
    moved,
    plus_cross,
    put_vec,
    scaled,
    times,
    unit_quaternion_at,
    vec_at,
    velocity_at,
)


class Drive(NamedTuple):
    """The motors' effect on each degree of freedom."""

    forces: Slots[Lanes]
    damping: Slots[Lanes]  # how fast the force falls with the speed


class Loads(NamedTuple):
    wrenches: Slots[Spatial]  # by link
    forces: Slots[Lanes]  # by degree of freedom


@inlined
def run_motors(
    model: Model, position: Slots[Lanes], velocity: Slots[Lanes], control: Slots[Lanes], drive: Drive
) -> None:
    for dof in range(len(model.dofs)):
        drive.forces[dof] = drive.damping[dof] = 0.0
    for m in range(len(model.motors)):
        motor = model.motors[m]
        wanted = motor.gain * clip(control[motor.control], motor.least_control, motor.most_control) + motor.bias
        wanted = wanted + motor.position_gain * position[motor.coordinate] + motor.speed_gain * velocity[motor.dof]
        force = clip(wanted, motor.least_force, motor.most_force)
        drive.forces[motor.dof] += motor.gear * model.scales.motor * force
        drive.damping[motor.dof] -= where(force == wanted, motor.gear * motor.speed_gain * model.scales.motor, 0.0)
    for dof in range(len(model.dofs)):
        total = drive.forces[dof]
        drive.forces[dof] = clip(total, model.dofs[dof].least_drive, model.dofs[dof].most_drive)
        drive.damping[dof] = where(drive.forces[dof] == total, drive.damping[dof], 0.0)


@inlined
def joint_forces(
    model: Model, position: Slots[Lanes], velocity: Slots[Lanes], drive: Drive, forces: Slots[Lanes]
) -> None:
    for d in range(len(model.dofs)):
        dof = model.dofs[d]
        stretch = position[dof.coordinate] - dof.spring_rest
        forces[d] = drive.forces[d] - dof.damping * velocity[d] - dof.stiffness * stretch
    for b in range(len(model.balls)):
        ball = model.balls[b]
        if ball.stiffness > 0.0:
            axis, angle = axis_and_angle(composed(ball.spring_undone, unit_quaternion_at(position, ball.coordinate)))
            put_vec(forces, ball.dof, moved(vec_at(forces, ball.dof), axis, -angle * ball.stiffness))


@inlined
def central_moment(mass: Mass, scale: Lanes, turn: Matrix) -> Symmetric:
    least = times(turn, mass.least)
    moment = plus_outer(isotropic(mass.middle_moment * scale), scaled(least, -scale), least)
    if mass.is_round:
        return moment
    most = times(turn, mass.most)
    return plus_outer(moment, scaled(most, scale), most)


@inlined
def set_own_inertia(model: Model, pose: Pose, link: int, inertias: Slots[Lanes]) -> tuple[Vec, Symmetric]:
    """Returns the centre of mass, and the moment about it."""
    mass, frame = model.links[link].mass, pose.frames[link]
    centre, moment = point_on(frame, mass.centre), central_moment(mass, model.scales.mass, frame.turn)
    set_rigid(inertias, link, rigid_inertia(mass.mass * model.scales.mass, centre, moment))
    return centre, moment


@inlined
def link_loads(model: Model, pose: Pose, coasting: Slots[Spatial], loads: Loads, inertias: Slots[Lanes]) -> None:
    """Newton's and Euler's equations, with the force that coasting takes moved to the other side."""
    for n in range(1, len(model.links)):
        (centre, moment), motion, change = set_own_inertia(model, pose, n, inertias), pose.motions[n], coasting[n]
        weight = model.links[n].mass.mass * model.scales.mass
        force = scaled(plus_cross(velocity_at(change, centre), motion.angular, velocity_at(motion, centre)), -weight)
        torque = minus(cross(times(full(moment), motion.angular), motion.angular), times(full(moment), change.angular))
        loads.wrenches[n] = Spatial(plus_cross(torque, centre, force), force)
