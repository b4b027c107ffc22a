"""Joint limits and contacts with planes, as MuJoCo's soft one-sided constraints. Each acts on one joint or one link.

A row pushes with the force weight·(target − acceleration along it) when that is positive. Its weight is zero in the
lanes that are not touching.
"""

from typing import NamedTuple

from evorun.compiler.lanes import Lanes, Mask, Slots, afresh, any_lane, convert, inlined, is_double, sqrt, where
from evorun.compiler.maths import minimum
from evorun.physics.scales import Scales, edge_weight
from evorun.physics.softness import spring
from evorun.physics.spatial.kinematics import Pose, origin_of, point_on
from evorun.physics.spatial.model import PYRAMID_EDGES, Model, Patch, Surface
from evorun.physics.spatial.vectors import (
    Vec,
    chosen,
    cross,
    dot,
    minus,
    moved,
    plus,
    scaled,
    times,
    transposed,
    velocity_at,
)


class LimitRow(NamedTuple):
    sign: Lanes
    weight: Lanes
    target: Lanes


class Pyramid(NamedTuple):
    """A contact's forces lie on four edges: normal ± along, and normal ± across."""

    normal: Vec
    along: Vec
    across: Vec


class FloorContact(NamedTuple):
    point: Vec
    pyramid: Pyramid
    weight: Lanes


class Limits(NamedTuple):
    """Those that any lane touches are listed in `near`. Only they have rows, which are in that order."""

    used: Slots[int]
    near: Slots[int]
    rows: Slots[LimitRow]
    guesses: Slots[Lanes]  # by limit, since they carry over to the next solve
    last_touched: Slots[Lanes]  # the number of that solve


class Floor(NamedTuple):
    used: Slots[int]
    near: Slots[int]
    contacts: Slots[FloorContact]
    targets: Slots[Lanes]  # by contact and edge
    guesses: Slots[Lanes]  # by floor point and edge
    last_touched: Slots[Lanes]


@inlined
def _guess(last: Lanes, was_touching: Mask, target: Lanes) -> Lanes:
    return where(was_touching, last, where(target > 0.0, convert(target, 1.0), -1.0))


@inlined
def joint_limits(model: Model, position: Slots[Lanes], velocity: Slots[Lanes], limits: Limits, now: Lanes) -> None:
    count = 0
    for i in range(len(model.limits)):
        limit, last = model.limits[i], limits.last_touched[afresh(i)]
        above_low, below_high = position[limit.coordinate] - limit.low, limit.high - position[limit.coordinate]
        if not any_lane(minimum(above_low, below_high) < limit.softness.margin):
            continue
        sign = where(above_low < below_high, convert(above_low, 1.0), -1.0)
        weight, target = spring(limit.softness, minimum(above_low, below_high))
        target -= limit.softness.damping * sign * velocity[limit.dof]
        limits.rows[count], limits.last_touched[i] = LimitRow(sign, weight, target), where(weight > 0.0, now, last)
        limits.guesses[i] = _guess(limits.guesses[afresh(i)], last == now - 1.0, target)
        limits.near[count], count = i, count + 1
    limits.used[0] = count


@inlined
def friction_pyramid(surface: Surface, scales: Scales, normal: Vec, tangent: Vec) -> Pyramid:
    """`tangent` is across the normal, and of any length."""
    factor = scales.friction / sqrt(dot(tangent, tangent))
    along = scaled(tangent, factor * surface.friction_along)
    return Pyramid(normal, along, scaled(cross(normal, tangent), factor * surface.friction_across))


@inlined
def edge_of(pyramid: Pyramid, edge: int) -> Vec:
    tangent = pyramid.along if edge < 2 else pyramid.across
    return minus(pyramid.normal, tangent) if edge % 2 else plus(pyramid.normal, tangent)


@inlined
def _height_of_link(model: Model, pose: Pose, patch: Patch) -> Lanes:
    origin, position = origin_of(model, pose, patch.link), pose.frames[patch.link].position
    return (dot(origin, patch.normal) - patch.plane_height) + dot(position, patch.normal)


@inlined
def floor_contacts(model: Model, pose: Pose, floor: Floor, now: Lanes) -> None:
    floor.used[0] = 0
    for p in range(len(model.patches)):
        patch = model.patches[p]
        height = _height_of_link(model, pose, patch)
        if any_lane(height < patch.reach):
            up = times(transposed(pose.frames[patch.link].turn), patch.normal)
            for i in range(patch.first_point, patch.end_point):
                spot = model.floor_points[i]
                distance = height + (dot(up, spot.centre) - spot.radius)
                if any_lane(distance < spot.surface.softness.margin):
                    _touch_floor(model, pose, floor, i, distance, now)


@inlined
def _touch_floor(model: Model, pose: Pose, floor: Floor, i: int, distance: Lanes, now: Lanes) -> None:
    k, spot, last = floor.used[0], model.floor_points[i], floor.last_touched[afresh(i)]
    floor.near[k], floor.used[0] = i, k + 1
    frame, (x, y, z) = pose.frames[spot.link], spot.normal
    normal, axis = Vec(convert(now, x), convert(now, y), convert(now, z)), times(frame.turn, spot.guide)
    shadow = moved(axis, normal, -dot(axis, normal))
    follows_axis = (dot(shadow, shadow) > (1e-24 if is_double(now) else 1e-10)) & (not spot.is_corner)
    pyramid = friction_pyramid(spot.surface, model.scales, normal, chosen(follows_axis, shadow, spot.plane_tangent))
    weight, target = spring(spot.surface.softness, distance)
    weight = edge_weight(weight, spot.surface.friction_along, model.scales)
    if spot.is_corner:
        weight = where(dot(axis, normal) > 0.0, 0.0, weight)
    point = moved(point_on(frame, spot.centre), normal, -0.5 * distance - spot.radius)
    floor.contacts[k], floor.last_touched[i] = FloorContact(point, pyramid, weight), where(weight > 0.0, now, last)
    speed = velocity_at(pose.motions[spot.link], point)
    for edge in range(PYRAMID_EDGES):
        floor.targets[k, edge] = target - spot.surface.softness.damping * dot(edge_of(pyramid, edge), speed)
        floor.guesses[i, edge] = _guess(floor.guesses[afresh(i), edge], last == now - 1.0, floor.targets[k, edge])
