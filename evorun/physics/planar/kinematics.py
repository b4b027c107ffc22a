"""Where the bodies are and how they move.

The origin is at the root's hinge, so that float32 loses no digits however far the robot has run.
"""

from typing import NamedTuple

from evorun.compiler.lanes import Lanes, Slots, inlined, local
from evorun.compiler.maths import sin_cos
from evorun.physics.planar.model import SLIDES, Model
from evorun.physics.planar.vectors import Spatial, Vec, moved, plus, rotated


class Frame(NamedTuple):
    hinge: Vec
    turn: Vec  # the cosine and sine of the body's angle from its rest pose


@inlined
def place_bodies(model: Model, position: Slots[Lanes], frames: Slots[Frame]) -> None:
    angles = local(position[0], len(model.bodies))
    for b in range(len(model.bodies)):
        body = model.bodies[b]
        angles[b] = body.sign * (position[SLIDES + b] - body.rest_angle)
        if b > 0:
            angles[b] += angles[body.parent]
        sine, cosine = sin_cos(angles[b])
        if b == 0:
            frames[b] = Frame(Vec(0.0, 0.0), Vec(cosine, sine))
        else:
            frames[b] = Frame(point_on(frames[body.parent], body.hinge), Vec(cosine, sine))


@inlined
def point_on(frame: Frame, offset: Vec) -> Vec:
    return moved(frame.hinge, rotated(offset, frame.turn), 1.0)


@inlined
def hinge_motion(model: Model, frames: Slots[Frame], b: int) -> Spatial:
    """Body b's motion for a unit speed of its own hinge."""
    sign, hinge = model.bodies[b].sign, frames[b].hinge
    return Spatial(sign, sign * hinge.y, -sign * hinge.x)


@inlined
def body_motions(model: Model, frames: Slots[Frame], rates: Slots[Lanes], motions: Slots[Spatial]) -> None:
    """The bodies' Jacobians times the joints' velocities, or times their accelerations."""
    motions[0] = Spatial(model.bodies[0].sign * rates[SLIDES], rates[0], rates[1])
    for b in range(1, len(model.bodies)):
        motions[b] = plus(motions[model.bodies[b].parent], hinge_motion(model, frames, b), rates[SLIDES + b])
