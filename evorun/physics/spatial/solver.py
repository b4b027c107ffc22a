"""Finds the acceleration and the rows that push, by the rule in `pivoting`.

A pushing row adds weight·JᵀJ to M. For a limit or a joint's friction that is more armature, and for a floor contact
more inertia on one link, so the tree's fast solve still applies. Each bridge then corrects its answer.
"""

from typing import NamedTuple

from evorun.compiler.data import room
from evorun.compiler.lanes import Lanes, Slots, afresh, any_lane, convert, inlined, local, local_matrix, where
from evorun.physics.pivoting import Review, if_pushing, judged, review_after, reviewed
from evorun.physics.spatial.articulated import Factors, carry_inward, carry_outward, divide, factorise
from evorun.physics.spatial.bridges import Bridge, Bridges, wrench_on_link
from evorun.physics.spatial.constraints import Floor, Limits, edge_of
from evorun.physics.spatial.forces import Loads, set_own_inertia
from evorun.physics.spatial.inertia import add_point_mass, isotropic, plus_outer
from evorun.physics.spatial.kinematics import Pose
from evorun.physics.spatial.model import PYRAMID_EDGES, Friction, Model
from evorun.physics.spatial.vectors import Spatial, dot, moved, plus_force_at, power, scaled, velocity_at, zero_vec

_LISTED_BRIDGES = 12  # the corrections for any more are summed into one matrix


class Frictions(NamedTuple):
    """A joint's friction is a row that pushes both ways, up to a limit."""

    targets: Slots[Lanes]
    guesses: Slots[Lanes]  # 0 if it sticks, and else the sign of its force


class Constraints(NamedTuple):
    limits: Limits
    frictions: Frictions
    floor: Floor
    bridges: Bridges


class Solution(NamedTuple):
    acceleration: Slots[Lanes]
    changes: Slots[Spatial]  # what that adds to each link's acceleration


@inlined
def solve_constraints(
    model: Model, pose: Pose, loads: Loads, constraints: Constraints, factors: Factors, solution: Solution
) -> None:
    like, rounds = loads.forces[0], 0
    wrenches, forces = local(solution.changes[0], room(model.links)), local(like, room(model.dofs))
    for n in range(len(model.links)):
        factors.stale[n] = True
    while True:
        for n in range(1, len(model.links)):
            wrenches[n] = loads.wrenches[n]
        for dof in range(len(model.dofs)):
            forces[dof], factors.armature[dof] = loads.forces[dof], model.dofs[dof].armature
        _hold_joints(model, constraints, factors.armature, forces)
        _hold_on_floor(model, constraints.floor, factors, wrenches)
        factorise(model, pose, factors)
        carry_inward(model, pose, factors, wrenches, forces)
        divide(model, factors, forces, solution.acceleration)
        _add_bridges(model, pose, factors, constraints.bridges, solution.acceleration)
        carry_outward(model, pose, factors, solution.acceleration, solution.changes)
        rounds = afresh(rounds + 1)
        for n in range(len(model.links)):
            factors.stale[n] = False
        review = _review_all(model, constraints, solution, factors.stale, review_after(rounds, like))
        if not any_lane(review.reversed_any):
            return
        for n in range(len(model.links) - 1, 0, -1):
            if factors.stale[n]:
                factors.stale[model.links[n].parent] = True
                set_own_inertia(model, pose, n, factors.inertias)


@inlined
def _hold_joints(model: Model, constraints: Constraints, armature: Slots[Lanes], forces: Slots[Lanes]) -> None:
    limits, frictions = constraints.limits, constraints.frictions
    for k in range(limits.used[0]):
        row, dof = limits.rows[k], model.limits[limits.near[k]].dof
        weight = if_pushing(row.weight, limits.guesses[limits.near[k]])
        armature[dof] += weight
        forces[dof] += weight * (row.sign * row.target)
    for i in range(len(model.frictions)):
        friction, guess = model.frictions[i], frictions.guesses[i]
        weight = (1.0 - abs(guess)) * friction.weight
        armature[friction.dof] += weight
        forces[friction.dof] += weight * frictions.targets[i] + guess * friction.most_force


@inlined
def _hold_on_floor(model: Model, floor: Floor, factors: Factors, wrenches: Slots[Spatial]) -> None:
    for k in range(floor.used[0]):
        contact, i = floor.contacts[k], floor.near[k]
        mass, force = isotropic(convert(contact.weight, 0.0)), zero_vec(contact.weight)
        for edge in range(PYRAMID_EDGES):
            direction = edge_of(contact.pyramid, edge)
            weighted = scaled(direction, if_pushing(contact.weight, floor.guesses[i, edge]))
            mass, force = plus_outer(mass, weighted, direction), moved(force, weighted, floor.targets[k, edge])
        n = model.floor_points[i].link
        wrenches[n] = plus_force_at(wrenches[n], contact.point, force)
        if factors.stale[n]:
            add_point_mass(factors.inertias, n, contact.point, mass)


@inlined
def _add_bridges(model: Model, pose: Pose, factors: Factors, bridges: Bridges, answer: Slots[Lanes]) -> None:
    """Between the inward and the outward pass, where M⁻¹ is just D⁻¹.

    By Sherman and Morrison's formula, each row takes gain·response·responseᵀ from that inverse.
    """
    like, dofs = answer[0], len(model.dofs)
    wrenches = local(pose.motions[0], room(model.links))
    row, response = local(like, room(model.dofs)), local(like, room(model.dofs))
    responses, gains = local_matrix(like, _LISTED_BRIDGES, room(model.dofs)), local(like, _LISTED_BRIDGES)
    others = local_matrix(like, room(model.dofs), room(model.dofs))
    for k in range(bridges.used[0]):
        bridge = bridges.rows[k]
        for n in range(1, len(model.links)):
            wrenches[n] = wrench_on_link(bridge, convert(like, n))
        for i in range(dofs):
            row[i] = 0.0
        carry_inward(model, pose, factors, wrenches, row)
        divide(model, factors, row, response)
        for earlier in range(min(k, _LISTED_BRIDGES)):
            overlap = convert(like, 0.0)
            for i in range(dofs):
                overlap += responses[earlier, i] * row[i]
            overlap *= gains[earlier]
            for i in range(dofs):
                response[i] -= responses[earlier, i] * overlap
        for i in range(dofs if k > _LISTED_BRIDGES else 0):
            for j in range(dofs):
                response[j] -= others[i, j] * row[i]

        mobility, reached = convert(like, 0.0), convert(like, 0.0)
        for i in range(dofs):
            mobility += row[i] * response[i]
            reached += row[i] * answer[i]
        weight = if_pushing(bridge.weight, bridges.guesses[k])
        gain = weight / (1.0 + weight * mobility)
        force = gain * (bridge.target - reached)
        for i in range(dofs):
            answer[i] += response[i] * force
        if k < _LISTED_BRIDGES:
            gains[k] = gain
            for i in range(dofs):
                responses[k, i] = response[i]
        else:
            for i in range(dofs):
                for j in range(dofs):
                    others[i, j] = (others[i, j] if k > _LISTED_BRIDGES else 0.0) + gain * response[i] * response[j]


@inlined
def limit_pull(model: Model, limits: Limits, k: int, solution: Solution) -> Lanes:
    """The force with which a row would have to pull. It pushes if that is negative."""
    row = limits.rows[k]
    return row.weight * (row.sign * solution.acceleration[model.limits[limits.near[k]].dof] - row.target)


@inlined
def floor_pull(model: Model, floor: Floor, k: int, edge: int, solution: Solution) -> Lanes:
    contact, change = floor.contacts[k], solution.changes[model.floor_points[floor.near[k]].link]
    along = dot(edge_of(contact.pyramid, edge), velocity_at(change, contact.point))
    return contact.weight * (along - floor.targets[k, edge])


@inlined
def bridge_pull(model: Model, bridge: Bridge, solution: Solution) -> Lanes:
    along = convert(bridge.weight, 0.0)
    for n in range(1, len(model.links)):
        along += power(solution.changes[n], wrench_on_link(bridge, convert(along, n)))
    return bridge.weight * (along - bridge.target)


@inlined
def sticking_force(friction: Friction, target: Lanes, solution: Solution) -> Lanes:
    return friction.weight * (target - solution.acceleration[friction.dof])


@inlined
def _review_all(
    model: Model, constraints: Constraints, solution: Solution, stale: Slots[bool], review: Review
) -> Review:
    limits, frictions, floor, bridges = constraints
    for i in range(len(model.frictions)):
        friction, guess = model.frictions[i], frictions.guesses[i]
        force, sticks = sticking_force(friction, frictions.targets[i], solution), guess == 0.0
        wrong, review = judged(
            review, where(sticks, abs(force) - friction.most_force, friction.most_force - guess * force)
        )
        sliding = where(force > 0.0, convert(force, 1.0), -1.0)
        frictions.guesses[afresh(i)] = where(wrong, where(sticks, sliding, 0.0), guess)
        stale[friction.link] |= any_lane(wrong)
    for k in range(limits.used[0]):
        i = limits.near[k]
        old = limits.guesses[afresh(i)]
        limits.guesses[i], review = reviewed(review, old, limit_pull(model, limits, k, solution))
        stale[model.limits[i].link] |= any_lane(limits.guesses[i] != old)
    for k in range(floor.used[0]):
        i, changed = floor.near[k], review.tolerance < 0.0
        for edge in range(PYRAMID_EDGES):
            old = floor.guesses[afresh(i), edge]
            floor.guesses[i, edge], review = reviewed(review, old, floor_pull(model, floor, k, edge, solution))
            changed |= floor.guesses[i, edge] != old
        stale[model.floor_points[i].link] |= any_lane(changed)
    for k in range(bridges.used[0]):
        pull = bridge_pull(model, bridges.rows[k], solution)
        bridges.guesses[k], review = reviewed(review, bridges.guesses[afresh(k)], pull)
    return review
