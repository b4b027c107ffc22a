"""Contacts between capsules, and so between spheres too."""

from typing import NamedTuple

from evorun.compiler.data import room
from evorun.compiler.lanes import Lanes, Mask, any_lane, convert, inlined, local, negate, rolled, sqrt, where
from evorun.compiler.maths import clip, maximum
from evorun.physics.scales import edge_weight
from evorun.physics.softness import spring
from evorun.physics.spatial.bridges import Bridge, Bridges, add_bridge, end_on
from evorun.physics.spatial.constraints import edge_of, friction_pyramid
from evorun.physics.spatial.kinematics import Pose, origin_of, point_on
from evorun.physics.spatial.model import Meeting, Model, Pair
from evorun.physics.spatial.vectors import (
    TINY,
    Vec,
    cross,
    dot,
    minus,
    moved,
    plus,
    scaled,
    times,
    velocity_at,
    zero_vec,
)


class Segment(NamedTuple):
    centre: Vec
    axis: Vec


@inlined
def _segment(model: Model, pose: Pose, c: int) -> Segment:
    capsule = model.capsules[c]
    frame = pose.frames[capsule.link]
    return Segment(point_on(frame, capsule.centre), times(frame.turn, capsule.axis))


@inlined
def limb_contacts(model: Model, pose: Pose, bridges: Bridges) -> None:
    """Two quick tests leave few pairs for the exact one."""
    nowhere = zero_vec(bridges.counts[0])
    centres, halves = local(nowhere, room(model.capsules)), local(nowhere, room(model.capsules))
    for c in range(len(model.capsules)):
        (centre, axis), shift = _segment(model, pose, c), _shift(model, pose, 1, model.capsules[c].link)
        centres[c], halves[c] = plus(centre, shift), scaled(axis, model.capsules[c].half_length)
    for p in range(len(model.pairs)):
        pair = model.pairs[p]
        between = minus(centres[pair.second], centres[pair.first])
        square = dot(between, between)
        if any_lane(square < pair.reach):
            # The gap along the line between the centres, times that line's length.
            gap = maximum(square - abs(dot(between, halves[pair.first])) - abs(dot(between, halves[pair.second])), 0.0)
            if any_lane(gap * gap <= square * pair.gap):
                _meet(model, pose, pair, model.meetings[p], bridges)


@inlined
def _shift(model: Model, pose: Pose, first_link: int, second_link: int) -> Vec:
    return minus(origin_of(model, pose, second_link), origin_of(model, pose, first_link))


@inlined
def _meet(model: Model, pose: Pose, pair: Pair, meeting: Meeting, bridges: Bridges) -> None:
    """At the nearest points of the axes. Parallel capsules meet instead at both ends of their overlap."""
    first, second = _segment(model, pose, pair.first), _segment(model, pose, pair.second)
    first_half, second_half = model.capsules[pair.first].half_length, model.capsules[pair.second].half_length
    shift = _shift(model, pose, model.capsules[pair.first].link, model.capsules[pair.second].link)
    between = plus(minus(second.centre, first.centre), shift)
    cosine, on_first, on_second = dot(first.axis, second.axis), dot(between, first.axis), dot(between, second.axis)
    skew = cross(first.axis, second.axis)
    squared_sine = dot(skew, skew)
    parallel = squared_sine < meeting.parallel_below

    # Start where the lines pass each other, and clamp to each segment in turn.
    s = clip((on_first - cosine * on_second) / maximum(squared_sine, TINY), -first_half, first_half)
    t = clip(s * cosine - on_second, -second_half, second_half)
    s = clip(t * cosine + on_first, -first_half, first_half)
    for place in range(rolled(3 if any_lane(parallel) else 1)):
        if place:
            end = convert(cosine, second_half if place == 1 else -second_half)
            beside = end * cosine + on_first
            s = clip(beside, -first_half, first_half)
            t = where(s == beside, end, clip(s * cosine - on_second, -second_half, second_half))
        gap = moved(moved(between, second.axis, t), first.axis, -s)
        touching = (parallel if place else negate(parallel)) & (dot(gap, gap) < meeting.squared_gap)
        if any_lane(touching):
            _add_contact(model, pose, pair, meeting, moved(first.centre, first.axis, s), gap, touching, bridges)


@inlined
def _add_contact(
    model: Model, pose: Pose, pair: Pair, meeting: Meeting, start: Vec, gap: Vec, touching: Mask, bridges: Bridges
) -> None:
    first, second, surface = model.capsules[pair.first], model.capsules[pair.second], meeting.surface
    length = sqrt(dot(gap, gap))
    normal, distance = scaled(gap, 1.0 / maximum(length, TINY)), length - first.radius - second.radius
    point = moved(start, normal, 0.5 * distance + first.radius)
    other_point = minus(point, _shift(model, pose, first.link, second.link))
    parting = minus(velocity_at(pose.motions[second.link], other_point), velocity_at(pose.motions[first.link], point))
    weight, target = spring(surface.softness, distance)
    weight = edge_weight(weight, surface.friction_along, model.scales)
    for edge in range(meeting.edges):
        force = normal
        if meeting.edges > 1:
            force = edge_of(friction_pyramid(surface, model.scales, normal, _tangent(normal)), edge)
        pushed = end_on(first.link, surface.first_body, cross(point, force))
        other = end_on(second.link, surface.second_body, cross(other_point, force))
        damped = target - surface.softness.damping * dot(force, parting)
        add_bridge(bridges, touching, Bridge(pushed, other, force, weight, damped))


@inlined
def _tangent(normal: Vec) -> Vec:
    """MuJoCo's choice: from the world's y axis, or its z axis if the normal is near y."""
    y: Lanes = where(abs(normal.y) < 0.5, convert(normal.y, 1.0), 0.0)
    guide = Vec(convert(y, 0.0), y, 1.0 - y)
    return moved(guide, normal, -dot(guide, normal))
