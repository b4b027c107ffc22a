"""Where each link is, and how it moves.

Everything is in the world's axes, about an origin that travels with each tree's root. Far from the world's own
origin, float32 would lose a limb's inertia in that of its lever arm.
"""

from typing import NamedTuple

from evorun.compiler.data import room
from evorun.compiler.lanes import Lanes, Slots, convert, inlined, local
from evorun.compiler.maths import sin_cos
from evorun.physics.spatial.model import BALL, FREE, HINGE, SLIDE, Model
from evorun.physics.spatial.vectors import (
    Matrix,
    Spatial,
    Vec,
    cross,
    moved,
    multiple,
    plus,
    plus_cross,
    plus_multiple,
    plus_times,
    product,
    rotation_matrix,
    scaled,
    summed,
    times,
    unit_quaternion_at,
    vec_at,
    zero_spatial,
    zero_vec,
)


class Frame(NamedTuple):
    position: Vec
    turn: Matrix


class Pose(NamedTuple):
    """By link, except for the axes."""

    origins: Slots[Vec]  # set for the roots
    frames: Slots[Frame]
    axes: Slots[Spatial]  # the motion that a degree of freedom gives at unit speed; not set for a free joint
    motions: Slots[Spatial]


@inlined
def point_on(frame: Frame, point: Vec) -> Vec:
    return plus_times(frame.position, frame.turn, point)


@inlined
def origin_of(model: Model, pose: Pose, link: int) -> Vec:
    return pose.origins[model.links[link].root]


@inlined
def _turning_about(anchor: Vec, axis: Vec) -> Spatial:
    return Spatial(axis, cross(anchor, axis))


@inlined
def place_links(model: Model, position: Slots[Lanes], pose: Pose) -> None:
    nowhere, zero, one = zero_vec(position[0]), convert(position[0], 0.0), convert(position[0], 1.0)
    pose.origins[0] = nowhere
    pose.frames[0] = Frame(nowhere, Matrix(Vec(one, zero, zero), Vec(zero, one, zero), Vec(zero, zero, one)))
    angles = local((zero, zero), room(model.joints))
    for j in range(len(model.joints)):  # apart from the links, which each wait for their parent
        angles[j] = sin_cos(position[model.joints[j].coordinate] - model.joints[j].rest)
    for j in range(len(model.joints)):
        joint = model.joints[j]
        link, at, frame = joint.link, joint.coordinate, pose.frames[joint.before]
        if joint.kind == FREE:
            pose.origins[link] = vec_at(position, at)
            pose.frames[link] = Frame(nowhere, rotation_matrix(unit_quaternion_at(position, at + 3)))
            continue
        anchor, turn = point_on(frame, joint.anchor), product(frame.turn, joint.turn)
        if joint.kind == SLIDE:
            anchor = moved(anchor, turn.z, position[at] - joint.rest)
        if joint.moves_origin:
            pose.origins[link], anchor = plus(pose.origins[joint.before], anchor), nowhere
        if joint.kind == HINGE:
            (sine, cosine), (x, y, z) = angles[j], turn
            turn = Matrix(moved(scaled(x, cosine), y, sine), moved(scaled(y, cosine), x, -sine), z)
            pose.axes[joint.dof] = _turning_about(anchor, z)
        elif joint.kind == BALL:
            turn = product(turn, rotation_matrix(unit_quaternion_at(position, at)))
            for k in range(3):
                pose.axes[joint.dof + k] = _turning_about(anchor, turn[k])
        else:
            pose.axes[joint.dof] = Spatial(nowhere, turn.z)
        pose.frames[link] = Frame(anchor, turn)


@inlined
def move_links(model: Model, velocity: Slots[Lanes], pose: Pose, coasting: Slots[Spatial]) -> None:
    """`coasting` is a link's acceleration if no joint had any, less gravity (Featherstone 2008, section 5.3)."""
    rest = pose.motions[0] = zero_spatial(velocity[0])
    coasting[0] = Spatial(rest.angular, moved(rest.linear, model.options[0].gravity, -model.scales.gravity))
    for j in range(len(model.joints)):
        joint = model.joints[j]
        link, dof, motion, (angular, linear) = joint.link, joint.dof, pose.motions[joint.before], coasting[joint.before]
        if joint.kind == FREE:
            motion = Spatial(times(pose.frames[link].turn, vec_at(velocity, dof + 3)), vec_at(velocity, dof))
            pose.motions[link], coasting[link] = (
                motion,
                Spatial(angular, plus_cross(linear, motion.linear, motion.angular)),
            )
            continue
        own = multiple(pose.axes[dof], velocity[dof])
        if joint.kind == BALL:
            for k in range(1, 3):
                own = plus_multiple(own, pose.axes[dof + k], velocity[dof + k])
        linear = plus_cross(plus_cross(linear, motion.angular, own.linear), motion.linear, own.angular)
        coasting[link] = Spatial(plus_cross(angular, motion.angular, own.angular), linear)
        pose.motions[link] = summed(motion, own)
