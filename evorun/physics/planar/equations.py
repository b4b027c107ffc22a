"""The equations of motion in joint space, M·a = f: setting them up and solving them.

Only the lower triangle of a matrix is used, and of that only the entries of coupled joints.
"""

from evorun.compiler.lanes import Lanes, Slots, inlined
from evorun.physics.planar.kinematics import Frame, hinge_motion, point_on
from evorun.physics.planar.model import SLIDES, Model
from evorun.physics.planar.vectors import Inertia, Spatial, combined, momentum, plus, power, rigid_inertia


@inlined
def body_inertias(model: Model, frames: Slots[Frame], inertias: Slots[Inertia]) -> None:
    for b in range(len(model.bodies)):
        body, scale = model.bodies[b], model.scales.mass
        inertias[b] = rigid_inertia(body.mass * scale, body.moment * scale, point_on(frames[b], body.centre))


@inlined
def mass_matrix(model: Model, frames: Slots[Frame], inertias: Slots[Inertia], matrix: Slots[Lanes]) -> None:
    """The composite-rigid-body algorithm (Featherstone 2008, section 6.2). It sums `inertias` in place."""
    for b in range(len(model.bodies) - 1, -1, -1):
        row = SLIDES + b
        needed = momentum(inertias[b], hinge_motion(model, frames, b))
        matrix[row, 0], matrix[row, 1] = needed.x, needed.y
        ancestor = b
        for other in range(len(model.bodies) - 1, -1, -1):
            matrix[row, SLIDES + other] = 0.0
            if other == ancestor:
                matrix[row, SLIDES + other] = power(hinge_motion(model, frames, other), needed)
                ancestor = model.bodies[other].parent
        if b > 0:
            parent = model.bodies[b].parent
            inertias[parent] = combined(inertias[parent], inertias[b])
    matrix[0, 0], matrix[1, 0], matrix[1, 1] = inertias[0].xx, inertias[0].xy, inertias[0].yy
    for j in range(len(model.joints)):
        matrix[j, j] += model.joints[j].armature


@inlined
def add_wrenches(model: Model, frames: Slots[Frame], wrenches: Slots[Spatial], forces: Slots[Lanes]) -> None:
    """Each joint bears the wrenches on all the bodies beyond it. This sums `wrenches` in place."""
    for b in range(len(model.bodies) - 1, -1, -1):
        forces[SLIDES + b] += power(hinge_motion(model, frames, b), wrenches[b])
        if b > 0:
            parent = model.bodies[b].parent
            wrenches[parent] = plus(wrenches[parent], wrenches[b], 1.0)
    forces[0] += wrenches[0].x
    forces[1] += wrenches[0].y


@inlined
def are_coupled(model: Model, joint: int, earlier: int) -> bool:
    return (model.joints[joint].couplings >> earlier) & 1 == 1


@inlined
def solve(model: Model, matrix: Slots[Lanes], vector: Slots[Lanes]) -> None:
    """Turn forces into accelerations in place. Eliminating from the leaves fills no zero (section 6.5)."""
    size = len(model.joints)
    for k in range(size - 1, -1, -1):
        matrix[k, k] = 1.0 / matrix[k, k]
        for i in range(size):
            if i < k and are_coupled(model, k, i):
                factor = matrix[k, i] * matrix[k, k]
                vector[i] -= factor * vector[k]
                for j in range(size):
                    if j <= i and are_coupled(model, i, j):
                        matrix[i, j] -= factor * matrix[k, j]
    for k in range(size):
        for i in range(size):
            if i < k and are_coupled(model, k, i):
                vector[k] -= matrix[k, i] * vector[i]
        vector[k] *= matrix[k, k]
