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
    for k in range(len(model.pivots) - 1, -1, -1):
        link, before, dof = model.pivots[k]
        if stale[link]:
            needs[dof] = momentum(inertias, link, pose.axes[dof])
            inverses[dof] = 1.0 / (power(pose.axes[dof], needs[dof]) + armature[dof])
        if before and stale[before]:
            if before == link:
                take_dyad(inertias, link, needs[dof], inverses[dof])
            else:
                pass_on(inertias, link, needs[dof], inverses[dof], before)
    for k in range(len(model.free_joints)):
        link = model.free_joints[k].link
        if stale[link]:
            loose[link] = loosened(inertias, link)


@inlined
def carry_inward(model: Model, pose: Pose, factors: Factors, wrenches: Slots[Spatial], forces: Slots[Lanes]) -> None:
    """Adds to `forces` what the joints feel of the wrenches on the links, and of the forces further out."""
    wrenches[0] = zero_spatial(forces[0])
    for k in range(len(model.pivots) - 1, -1, -1):
        link, before, dof = model.pivots[k]
        forces[dof] += power(pose.axes[dof], wrenches[link])
        rest = wrenches[link] if before == link else summed(wrenches[before], wrenches[link])
        wrenches[before] = plus_multiple(rest, factors.needs[dof], -forces[dof] * factors.inverses[dof])
    for k in range(len(model.free_joints)):
        link, _, dof = model.free_joints[k]
        put_spatial(forces, dof, wrenches[link])


@inlined
def divide(model: Model, factors: Factors, forces: Slots[Lanes], result: Slots[Lanes]) -> None:
    for k in range(len(model.free_joints)):
        link, _, dof = model.free_joints[k]
        put_spatial(result, dof, free_response(factors.loose[link], spatial_at(forces, dof)))
    for k in range(len(model.pivots)):
        dof = model.pivots[k].dof
        result[dof] = forces[dof] * factors.inverses[dof]


@inlined
def carry_outward(
    model: Model, pose: Pose, factors: Factors, acceleration: Slots[Lanes], changes: Slots[Spatial]
) -> None:
    """Completes `acceleration`. `changes` gets what that adds to each link's."""
    changes[0] = zero_spatial(acceleration[0])
    for k in range(len(model.free_joints)):
        link, _, dof = model.free_joints[k]
        changes[link] = spatial_at(acceleration, dof)
        in_own_axes = times(transposed(pose.frames[link].turn), changes[link].angular)
        put_spatial(acceleration, dof, Spatial(changes[link].linear, in_own_axes))  # MuJoCo's order
    for k in range(len(model.pivots)):
        link, before, dof = model.pivots[k]
        acceleration[dof] -= power(changes[before], factors.needs[dof]) * factors.inverses[dof]
        changes[link] = plus_multiple(changes[before], pose.axes[dof], acceleration[dof])
