"""Joint limits and contacts with planes, as MuJoCo's soft one-sided constraints. Each acts on one joint or one link.

A row pushes with the force weight·(target − acceleration along it) when that is positive. Its weight is zero in the
lanes that are not touching.
"""

from typing import NamedTuple

from evorun.compiler.lanes import Lanes, Slots, any_lane, convert, inlined, is_double, sqrt, where
from evorun.compiler.maths import minimum
from evorun.physics.softness import spring
from evorun.physics.spatial.kinematics import Pose, origin_of, point_on
from evorun.physics.spatial.model import PYRAMID_EDGES, FloorPoint, Model, Surface
from evorun.physics.spatial.vectors import Vec, chosen, cross, dot, minus, moved, plus, scaled, times, velocity_at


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


class Floor(NamedTuple):
    used: Slots[int]
    near: Slots[int]
    contacts: Slots[FloorContact]
    targets: Slots[Lanes]  # by contact and edge
    guesses: Slots[Lanes]  # by floor point and edge


@inlined
def joint_limits(model: Model, position: Slots[Lanes], velocity: Slots[Lanes], limits: Limits) -> None:
    count = 0
    for i in range(len(model.limits)):
        limit, limits.near[count] = model.limits[i], i
        place = position[limit.coordinate]
        count += any_lane(minimum(place - limit.low, limit.high - place) < limit.softness.margin)
    limits.used[0] = count
    for k in range(count):
        limit = model.limits[limits.near[k]]
        above_low, below_high = position[limit.coordinate] - limit.low, limit.high - position[limit.coordinate]
        sign = where(above_low < below_high, convert(above_low, 1.0), -1.0)
        weight, target = spring(limit.softness, minimum(above_low, below_high))
        limits.rows[k] = LimitRow(sign, weight, target - limit.softness.damping * sign * velocity[limit.dof])


@inlined
def friction_pyramid(surface: Surface, normal: Vec, tangent: Vec) -> Pyramid:
    """`tangent` is across the normal, and of any length."""
    inverse_length = 1.0 / sqrt(dot(tangent, tangent))
    along = scaled(tangent, inverse_length * surface.friction_along)
    return Pyramid(normal, along, scaled(cross(normal, tangent), inverse_length * surface.friction_across))


@inlined
def edge_of(pyramid: Pyramid, edge: int) -> Vec:
    tangent = pyramid.along if edge < 2 else pyramid.across
    return minus(pyramid.normal, tangent) if edge % 2 else plus(pyramid.normal, tangent)


@inlined
def _above_plane(model: Model, pose: Pose, spot: FloorPoint) -> tuple[Vec, Lanes]:
    centre = point_on(pose.frames[spot.link], spot.centre)
    origin_height = dot(origin_of(model, pose, spot.link), spot.normal) - spot.plane_height
    return centre, origin_height + dot(centre, spot.normal) - spot.radius


@inlined
def floor_contacts(model: Model, pose: Pose, floor: Floor) -> None:
    count = 0
    for i in range(len(model.floor_points)):
        spot, floor.near[count] = model.floor_points[i], i
        count += any_lane(_above_plane(model, pose, spot)[1] < spot.surface.softness.margin)
    floor.used[0] = count
    for k in range(count):
        spot = model.floor_points[floor.near[k]]
        (centre, distance), turn = _above_plane(model, pose, spot), pose.frames[spot.link].turn
        normal = Vec(
            convert(distance, spot.normal.x), convert(distance, spot.normal.y), convert(distance, spot.normal.z)
        )
        point, axis = moved(centre, normal, -0.5 * distance - spot.radius), times(turn, spot.axis)
        shadow = moved(axis, normal, -dot(axis, normal))
        tangent = chosen(dot(shadow, shadow) > (1e-24 if is_double(distance) else 1e-10), shadow, spot.plane_tangent)
        pyramid, (weight, target) = (
            friction_pyramid(spot.surface, normal, tangent),
            spring(spot.surface.softness, distance),
        )
        floor.contacts[k] = FloorContact(
            point, pyramid, where(dot(times(turn, spot.corner), normal) > 0.0, 0.0, weight)
        )
        speed = velocity_at(pose.motions[spot.link], point)
        for edge in range(PYRAMID_EDGES):
            floor.targets[k, edge] = target - spot.surface.softness.damping * dot(edge_of(pyramid, edge), speed)
