"""Joint limits and contacts, as MuJoCo's soft one-sided constraints.

A row pushes with the force weight·(target − acceleration along its line) when that is positive.
"""

from typing import NamedTuple

from evorun.compiler.lanes import Lanes, Slots, any_lane, convert, inlined, is_double, sqrt, where
from evorun.compiler.maths import clip, maximum, minimum
from evorun.physics.planar.kinematics import Frame, point_on
from evorun.physics.planar.model import Capsule, Model
from evorun.physics.planar.vectors import Spatial, Vec, dot, moved, plus, power, rotated, wrench_at
from evorun.physics.scales import edge_weight
from evorun.physics.softness import spring

PYRAMID_EDGES = 3  # MuJoCo has four, but the two that lean out of the plane act as one of double weight
_TINY = 1e-15


class Row(NamedTuple):
    line: Spatial  # the wrench of a unit force; for a limit, only the sign in `angular`
    weight: Lanes  # zero in the lanes that are not touching
    target: Lanes


class Rows(NamedTuple):
    """One kind of constraint, by [constraint, edge]."""

    rows: Slots[Row]
    pushing: Slots[Lanes]  # the solver's guess, +1 or −1; it carries over to the next solve
    near: Slots[bool]  # whether any lane touches; if none does, its rows are not set


class Constraints(NamedTuple):
    limits: Rows
    floor: Rows
    pairs: Rows


@inlined
def joint_limits(model: Model, position: Slots[Lanes], velocity: Slots[Lanes], limits: Rows) -> None:
    for i in range(len(model.limits)):
        limit = model.limits[i]
        above_low, below_high = position[limit.joint] - limit.low, limit.high - position[limit.joint]
        distance = minimum(above_low, below_high)
        limits.near[i] = any_lane(distance < limit.softness.margin)
        if limits.near[i]:
            sign = where(above_low < below_high, convert(distance, 1.0), -1.0)
            weight, target = spring(limit.softness, distance)
            target -= limit.softness.damping * sign * velocity[limit.joint]
            limits.rows[i, 0] = Row(Spatial(sign, 0.0, 0.0), weight, target)


@inlined
def floor_contacts(model: Model, frames: Slots[Frame], motions: Slots[Spatial], height: Lanes, floor: Rows) -> None:
    """`height` is the origin's. Friction is a pyramid: forces lean left, lean right, or stand upright."""
    for i in range(len(model.floor_spheres)):
        sphere = model.floor_spheres[i]
        centre = point_on(frames[sphere.body], sphere.centre)
        distance = height + centre.y - sphere.radius
        floor.near[i] = any_lane(distance < sphere.softness.margin)
        if floor.near[i]:
            midway = Vec(centre.x, 0.5 * distance - height)
            weight, target = spring(sphere.softness, distance)
            weight = edge_weight(weight, sphere.friction, model.scales)
            for edge in range(PYRAMID_EDGES):
                line = wrench_at(midway, Vec(sphere.friction * (edge - 1) * model.scales.friction, 1.0))
                damped = target - sphere.softness.damping * power(motions[sphere.body], line)
                floor.rows[i, edge] = Row(line, weight * (2.0 if edge == 1 else 1.0), damped)


@inlined
def capsule_contacts(model: Model, frames: Slots[Frame], motions: Slots[Spatial], pairs: Rows) -> None:
    """Without friction. A row's line acts on the second capsule, and its opposite on the first."""
    for i in range(len(model.capsule_pairs)):
        first_at_rest, second_at_rest, softness = model.capsule_pairs[i]
        first, second = _placed(first_at_rest, frames), _placed(second_at_rest, frames)
        pairs.near[i] = False
        reach = first.half_length + second.half_length + first.radius + second.radius + softness.margin
        between = moved(second.centre, first.centre, -1.0)
        if not any_lane(dot(between, between) < 1.01 * reach * reach):
            continue
        start, end = _nearest_points(first, second)
        gap = moved(end, start, -1.0)
        length = sqrt(dot(gap, gap))
        distance = length - (first.radius + second.radius)
        pairs.near[i] = any_lane(distance < softness.margin)
        # Where the axes cross, MuJoCo's normal leaves the plane and moves nothing.
        inverse = where(length > _crossing_gap(length), 1.0 / length, 0.0)
        line = wrench_at(start, Vec(gap.x * inverse, gap.y * inverse))
        weight, target = spring(softness, distance)
        parting = power(plus(motions[second.body], motions[first.body], -1.0), line)
        pairs.rows[i, 0] = Row(line, weight, target - softness.damping * parting)


@inlined
def _crossing_gap(like: Lanes) -> float:
    """A gap below this is rounding, and has no direction."""
    return 1e-12 if is_double(like) else 1e-6


@inlined
def _placed(capsule: Capsule, frames: Slots[Frame]) -> Capsule:
    frame = frames[capsule.body]
    centre, axis = point_on(frame, capsule.centre), rotated(capsule.axis, frame.turn)
    return Capsule(capsule.body, centre, axis, capsule.half_length, capsule.radius)


@inlined
def _nearest_points(first: Capsule, second: Capsule) -> tuple[Vec, Vec]:
    """On the two axes: start where their lines cross, then clamp to each segment in turn."""
    between, cosine = moved(second.centre, first.centre, -1.0), dot(first.axis, second.axis)
    on_first, on_second = dot(between, first.axis), dot(between, second.axis)
    sine = first.axis.x * second.axis.y - first.axis.y * second.axis.x
    crossing = (between.x * second.axis.y - between.y * second.axis.x) * sine / maximum(sine * sine, _TINY)
    s = clip(crossing, -first.half_length, first.half_length)
    t = clip(s * cosine - on_second, -second.half_length, second.half_length)
    s = clip(t * cosine + on_first, -first.half_length, first.half_length)
    return moved(first.centre, first.axis, s), moved(second.centre, second.axis, t)
