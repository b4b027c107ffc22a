"""Solves M·a = f in linear time, by the articulated-body algorithm (Featherstone 2008, chapter 7).

It is the factorisation M = L·D·Lᵀ. `carry_inward` applies L⁻¹, `divide` D⁻¹, and `carry_outward` L⁻ᵀ. In between, a
free joint's six numbers are one wrench or one motion, in the world's axes.
"""

from typing import NamedTuple

from evorun.compiler.lanes import Lanes, Slots, inlined
from evorun.physics.spatial.inertia import Loose, free_response, loosened, momentum, pass_on, take_dyad
from evorun.physics.spatial.kinematics import Pose
from evorun.physics.spatial.model import Model
from evorun.physics.spatial.vectors import (
    Spatial,
    plus_multiple,
    power,
    put_spatial,
    spatial_at,
    summed,
    times,
    transposed,
    zero_spatial,
)


class Factors(NamedTuple):
    """`factorise` wants the armature, and the own inertia of each stale link. The others keep their factors."""

    stale: Slots[bool]  # by link; if one is, so are its ancestors
    inertias: Slots[Lanes]  # afterwards, what a link's first degree of freedom moves
    loose: Slots[Loose]  # of free links
    armature: Slots[Lanes]
    inverses: Slots[Lanes]  # D⁻¹
    needs: Slots[Spatial]  # the wrench that gives a degree of freedom unit acceleration, if those beyond give way


@inlined
def factorise(model: Model, pose: Pose, factors: Factors) -> None:
    stale, inertias, loose, armature, inverses, needs = factors
    for n in range(len(model.links) - 1, 0, -1):
        link = model.links[n]
        if stale[n] and link.is_free:
            loose[n] = loosened(inertias, n)
        elif stale[n]:
            for dof in range(link.end_dof - 1, link.first_dof - 1, -1):
                needs[dof] = momentum(inertias, n, pose.axes[dof])
                inverses[dof] = 1.0 / (power(pose.axes[dof], needs[dof]) + armature[dof])
                if dof > link.first_dof:
                    take_dyad(inertias, n, needs[dof], inverses[dof])
        if link.parent and stale[link.parent]:
            pass_on(inertias, n, needs[link.first_dof], inverses[link.first_dof], link.parent)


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
            wrench = plus_multiple(wrench, factors.needs[dof], -forces[dof] * factors.inverses[dof])
        wrenches[link.parent] = summed(wrenches[link.parent], wrench)


@inlined
def divide(model: Model, factors: Factors, forces: Slots[Lanes], result: Slots[Lanes]) -> None:
    for n in range(1, len(model.links)):
        link = model.links[n]
        if link.is_free:
            put_spatial(result, link.first_dof, free_response(factors.loose[n], spatial_at(forces, link.first_dof)))
            continue
        for dof in range(link.first_dof, link.end_dof):
            result[dof] = forces[dof] * factors.inverses[dof]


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
            acceleration[dof] -= power(change, factors.needs[dof]) * factors.inverses[dof]
            change = plus_multiple(change, pose.axes[dof], acceleration[dof])
        changes[n] = change
