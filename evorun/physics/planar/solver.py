"""Finds the acceleration and the rows that push, by the rule in `pivoting`."""

from evorun.compiler.lanes import (
    Lanes,
    Slots,
    any_lane,
    inlined,
    local,
    local_matrix,
)
from evorun.physics.pivoting import Review, if_pushing, review_after, reviewed
from evorun.physics.planar.constraints import PYRAMID_EDGES, Constraints, Rows
from evorun.physics.planar.equations import add_wrenches, are_coupled, body_inertias, mass_matrix, solve
from evorun.physics.planar.kinematics import Frame, body_motions
from evorun.physics.planar.model import Model
from evorun.physics.planar.vectors import Inertia, Spatial, plus, power, stiffened


@inlined
def solve_constraints(
    model: Model,
    frames: Slots[Frame],
    wrenches: Slots[Spatial],
    forces: Slots[Lanes],
    constraints: Constraints,
    acceleration: Slots[Lanes],
) -> None:
    rounds = 0
    while True:
        _accelerate_as_guessed(model, frames, wrenches, forces, constraints, acceleration)
        rounds += 1
        review = _review_all(model, frames, constraints, acceleration, review_after(rounds, forces[0]))
        if not any_lane(review.reversed_any):
            return


@inlined
def pushing_weight(kind: Rows, i: int, edge: int) -> Lanes:
    return if_pushing(kind.rows[i, edge].weight, kind.pushing[i, edge])


@inlined
def _accelerate_as_guessed(
    model: Model,
    frames: Slots[Frame],
    smooth_wrenches: Slots[Spatial],
    smooth_forces: Slots[Lanes],
    constraints: Constraints,
    acceleration: Slots[Lanes],
) -> None:
    """Solve (M + Σ weight·JᵀJ)·a = f + Σ weight·target·Jᵀ over the pushing rows."""
    like, (limits, floor, pairs) = smooth_forces[0], constraints
    inertias = local(Inertia(like, like, like, like, like, like), len(model.bodies))
    wrenches = local(smooth_wrenches[0], len(model.bodies))
    matrix = local_matrix(like, len(model.joints), len(model.joints))
    body_inertias(model, frames, inertias)
    for b in range(len(model.bodies)):
        wrenches[b] = smooth_wrenches[b]
    for j in range(len(model.joints)):
        acceleration[j] = smooth_forces[j]

    # A floor contact acts on one body, as more inertia and one more wrench, so it needs no Jacobian.
    for i in range(len(model.floor_spheres)):
        if floor.near[i]:
            b = model.floor_spheres[i].body
            for edge in range(PYRAMID_EDGES):
                row, weight = floor.rows[i, edge], pushing_weight(floor, i, edge)
                inertias[b] = stiffened(inertias[b], row.line, weight)
                wrenches[b] = plus(wrenches[b], row.line, weight * row.target)
    mass_matrix(model, frames, inertias, matrix)
    add_wrenches(model, frames, wrenches, acceleration)

    for i in range(len(model.limits)):
        if limits.near[i]:
            j, row, weight = model.limits[i].joint, limits.rows[i, 0], pushing_weight(limits, i, 0)
            matrix[j, j] += weight
            acceleration[j] += weight * row.target * row.line.angular
    for i in range(len(model.capsule_pairs)):
        if pairs.near[i]:
            _add_pair(model, frames, pairs, i, matrix, acceleration)
    solve(model, matrix, acceleration)


@inlined
def _add_pair(
    model: Model, frames: Slots[Frame], pairs: Rows, i: int, matrix: Slots[Lanes], forces: Slots[Lanes]
) -> None:
    pair, row, weight = model.capsule_pairs[i], pairs.rows[i, 0], pushing_weight(pairs, i, 0)
    wrenches, jacobian = local(row.line, len(model.bodies)), local(weight, len(model.joints))
    for b in range(len(model.bodies)):
        wrenches[b] = Spatial(0.0, 0.0, 0.0)
    for j in range(len(model.joints)):
        jacobian[j] = 0.0
    wrenches[pair.first.body] = plus(wrenches[pair.first.body], row.line, -1.0)
    wrenches[pair.second.body] = row.line
    add_wrenches(model, frames, wrenches, jacobian)
    for j in range(len(model.joints)):
        forces[j] += weight * jacobian[j] * row.target
        for k in range(len(model.joints)):
            if k <= j and are_coupled(model, j, k):
                matrix[j, k] += weight * jacobian[j] * jacobian[k]


@inlined
def _review_all(
    model: Model, frames: Slots[Frame], constraints: Constraints, acceleration: Slots[Lanes], review: Review
) -> Review:
    like, (limits, floor, pairs) = acceleration[0], constraints
    motions = local(Spatial(like, like, like), len(model.bodies))
    body_motions(model, frames, acceleration, motions)
    for i in range(len(model.limits)):
        if limits.near[i]:
            review = _review(limits, i, 0, limits.rows[i, 0].line.angular * acceleration[model.limits[i].joint], review)
    for i in range(len(model.floor_spheres)):
        if floor.near[i]:
            for edge in range(PYRAMID_EDGES):
                along = power(motions[model.floor_spheres[i].body], floor.rows[i, edge].line)
                review = _review(floor, i, edge, along, review)
    for i in range(len(model.capsule_pairs)):
        if pairs.near[i]:
            first, second, _ = model.capsule_pairs[i]
            parting = plus(motions[second.body], motions[first.body], -1.0)
            review = _review(pairs, i, 0, power(parting, pairs.rows[i, 0].line), review)
    return review


@inlined
def _review(kind: Rows, i: int, edge: int, acceleration: Lanes, review: Review) -> Review:
    row = kind.rows[i, edge]
    kind.pushing[i, edge], review = reviewed(review, kind.pushing[i, edge], row.weight * (acceleration - row.target))
    return review
