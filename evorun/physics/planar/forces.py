"""The smooth forces: all but those of limits and contacts."""

from evorun.compiler.lanes import Lanes, Slots, inlined, local
from evorun.compiler.maths import clip
from evorun.physics.planar.kinematics import Frame, point_on
from evorun.physics.planar.model import Model
from evorun.physics.planar.vectors import Spatial, Vec, dot, moved, plus, rotated, velocity_at, wrench_at


@inlined
def joint_forces(
    model: Model, position: Slots[Lanes], velocity: Slots[Lanes], control: Slots[Lanes], forces: Slots[Lanes]
) -> None:
    """Springs, dampers and motors."""
    for j in range(len(model.joints)):
        joint = model.joints[j]
        forces[j] = -joint.damping * velocity[j]
        if joint.stiffness != 0.0:
            forces[j] -= joint.stiffness * (position[j] - joint.spring_rest)
    for m in range(len(model.motors)):
        motor = model.motors[m]
        forces[motor.joint] += motor.gear * model.scales.motor * clip(control[m], motor.low, motor.high)


@inlined
def gravity_and_spin(model: Model, frames: Slots[Frame], motions: Slots[Spatial], wrenches: Slots[Spatial]) -> None:
    """Each body's weight, and the centrifugal force from its own and its ancestors' spin."""
    felt_at_hinge = local(frames[0].hinge, len(model.bodies))
    felt_at_hinge[0] = Vec(model.gravity.x * model.scales.gravity, model.gravity.y * model.scales.gravity)
    for b in range(len(model.bodies)):
        body = model.bodies[b]
        if b > 0:
            spin, arm = motions[body.parent].angular, rotated(body.hinge, frames[body.parent].turn)
            felt_at_hinge[b] = moved(felt_at_hinge[body.parent], arm, spin * spin)
        spin, mass = motions[b].angular, body.mass * model.scales.mass
        felt = moved(felt_at_hinge[b], rotated(body.centre, frames[b].turn), spin * spin)
        wrenches[b] = wrench_at(point_on(frames[b], body.centre), Vec(mass * felt.x, mass * felt.y))


@inlined
def add_fluid_drag(model: Model, frames: Slots[Frame], motions: Slots[Spatial], wrenches: Slots[Spatial]) -> None:
    """MuJoCo's inertia model: each body drags as the box that has its mass and inertia."""
    for d in range(len(model.drags)):
        drag = model.drags[d]
        frame, motion = frames[drag.body], motions[drag.body]
        centre, axis = point_on(frame, model.bodies[drag.body].centre), rotated(drag.axis, frame.turn)
        velocity = velocity_at(centre, motion)
        along, across = dot(velocity, axis), dot(velocity, Vec(-axis.y, axis.x))
        resistance = Vec(
            along * (drag.viscous + drag.along * abs(along)), across * (drag.viscous + drag.across * abs(across))
        )
        wrench = plus(wrenches[drag.body], wrench_at(centre, rotated(resistance, axis)), -1.0)
        torque = motion.angular * (drag.viscous_spin + drag.spin * abs(motion.angular))
        wrenches[drag.body] = Spatial(wrench.angular - torque, wrench.x, wrench.y)
