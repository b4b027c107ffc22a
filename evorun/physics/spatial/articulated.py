"""Solves M·a = f in linear time, by the articulated-body algorithm (Featherstone 2008, chapter 7).

It is the factorisation M = L·D·Lᵀ. `carry_inward` applies L⁻¹, `divide` D⁻¹, and `carry_outward` L⁻ᵀ. In between, a
free joint's six numbers are one wrench or one motion, in the world's axes.
"""

from typing import NamedTuple

from evorun.compiler.lanes import Lanes, Slots, inlined
from evorun.physics.spatial.inertia import Inertia, combined, factored, free_response, momentum, plus_dyad
from evorun.physics.spatial.kinematics import Pose
from evorun.physics.spatial.model import Model
from evorun.physics.spatial.vectors import (
    Spatial,
    multiple,
    plus_multiple,
    power,
    put_vec,
    summed,
    times,
    transposed,
    vec_at,
    zero_spatial,
)


class Factors(NamedTuple):
    """`factorise` takes each link's own inertia and each degree of freedom's armature, and works in place."""

    inertias: Slots[Inertia]  # afterwards, a free link's is `factored`
    pivots: Slots[Lanes]  # the armature, and afterwards 1/D
    reactions: Slots[Spatial]  # the wrench on what lies before a degree of freedom, for a unit force on it


@inlined
def spatial_at(numbers: Slots[Lanes], at: int) -> Spatial:
    return Spatial(vec_at(numbers, at), vec_at(numbers, at + 3))


@inlined
def put_spatial(numbers: Slots[Lanes], at: int, a: Spatial) -> None:
    put_vec(numbers, at, a.angular)
    put_vec(numbers, at + 3, a.linear)


@inlined
def factorise(model: Model, pose: Pose, factors: Factors) -> None:
    inertias, pivots, reactions = factors
    for n in range(len(model.links) - 1, 0, -1):
        link = model.links[n]
        if link.is_free:
            inertias[n] = factored(inertias[n])
            continue
        for dof in range(link.end_dof - 1, link.first_dof - 1, -1):
            needed = momentum(inertias[n], pose.axes[dof])
            pivots[dof] = 1.0 / (power(pose.axes[dof], needed) + pivots[dof])
            reactions[dof] = multiple(needed, -pivots[dof])
            if dof > link.first_dof:
                inertias[n] = plus_dyad(inertias[n], reactions[dof], needed)
            elif link.parent:
                inertias[link.parent] = plus_dyad(combined(inertias[link.parent], inertias[n]), reactions[dof], needed)


@inlined
def carry_inward(model: Model, pose: Pose, factors: Factors, wrenches: Slots[Spatial], forces: Slots[Lanes]) -> None:
    """Adds to `forces` what the joints feel of the wrenches on the links, and of the forces further out."""
    wrenches[0] = zero_spatial(forces[0])
    for n in range(len(model.links) - 1, 0, -1):
        link, wrench = model.links[n], wrenches[n]
        if link.is_free:
            put_spatial(forces, link.first_dof, wrench)
            continue
        for dof in range(link.end_dof - 1, link.first_dof - 1, -1):
            forces[dof] += power(pose.axes[dof], wrench)
            wrench = plus_multiple(wrench, factors.reactions[dof], forces[dof])
        wrenches[link.parent] = summed(wrenches[link.parent], wrench)


@inlined
def divide(model: Model, factors: Factors, forces: Slots[Lanes], result: Slots[Lanes]) -> None:
    for n in range(1, len(model.links)):
        link = model.links[n]
        if link.is_free:
            put_spatial(result, link.first_dof, free_response(factors.inertias[n], spatial_at(forces, link.first_dof)))
            continue
        for dof in range(link.first_dof, link.end_dof):
            result[dof] = forces[dof] * factors.pivots[dof]


@inlined
def carry_outward(
    model: Model, pose: Pose, factors: Factors, acceleration: Slots[Lanes], changes: Slots[Spatial]
) -> None:
    """Completes `acceleration`. `changes` gets what that adds to each link's."""
    changes[0] = zero_spatial(acceleration[0])
    for n in range(1, len(model.links)):
        link = model.links[n]
        if link.is_free:
            changes[n] = spatial_at(acceleration, link.first_dof)
            in_own_axes = times(transposed(pose.frames[n].turn), changes[n].angular)
            put_spatial(acceleration, link.first_dof, Spatial(changes[n].linear, in_own_axes))  # MuJoCo's order
            continue
        change = changes[link.parent]
        for dof in range(link.first_dof, link.end_dof):
            acceleration[dof] += power(change, factors.reactions[dof])
            change = plus_multiple(change, pose.axes[dof], acceleration[dof])
        changes[n] = change
