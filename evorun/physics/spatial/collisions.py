"""Contacts between capsules, and so between spheres too."""

from typing import NamedTuple

from evorun.compiler.data import room
from evorun.compiler.lanes import Lanes, Mask, Slots, any_lane, convert, inlined, local, negate, sqrt, where
from evorun.compiler.maths import clip, maximum
from evorun.physics.softness import spring
from evorun.physics.spatial.bridges import Bridge, Bridges, add_bridge, end_on
from evorun.physics.spatial.constraints import edge_of, friction_pyramid
from evorun.physics.spatial.kinematics import Pose, origin_of, point_on
from evorun.physics.spatial.model import Model, Pair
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
def limb_contacts(model: Model, pose: Pose, bridges: Bridges) -> None:
    nowhere = zero_vec(bridges.counts[0])
    segments, near = local(Segment(nowhere, nowhere), room(model.capsules)), local(0, room(model.pairs))
    for c in range(len(model.capsules)):
        capsule = model.capsules[c]
        frame = pose.frames[capsule.link]
        segments[c] = Segment(point_on(frame, capsule.centre), times(frame.turn, capsule.axis))
    count = 0
    for p in range(len(model.pairs)):
        pair, near[count] = model.pairs[p], p
        between = _between(model, pose, segments, pair)
        count += any_lane(dot(between, between) < pair.reach * pair.reach)
    for k in range(count):
        _meet(model, pose, segments, model.pairs[near[k]], bridges)


@inlined
def _shift(model: Model, pose: Pose, pair: Pair) -> Vec:
    """From the first's origin to the second's."""
    first, second = model.capsules[pair.first].link, model.capsules[pair.second].link
    return minus(origin_of(model, pose, second), origin_of(model, pose, first))


@inlined
def _between(model: Model, pose: Pose, segments: Slots[Segment], pair: Pair) -> Vec:
    between = minus(segments[pair.second].centre, segments[pair.first].centre)
    return plus(between, _shift(model, pose, pair)) if pair.in_two_trees else between


@inlined
def _meet(model: Model, pose: Pose, segments: Slots[Segment], pair: Pair, bridges: Bridges) -> None:
    """At the nearest points of the axes. Parallel capsules meet instead at the first two of their ends that touch."""
    first, second, between = segments[pair.first], segments[pair.second], _between(model, pose, segments, pair)
    first_half, second_half = model.capsules[pair.first].half_length, model.capsules[pair.second].half_length
    cosine, on_first, on_second = dot(first.axis, second.axis), dot(between, first.axis), dot(between, second.axis)
    skew = cross(first.axis, second.axis)
    squared_sine, found = dot(skew, skew), convert(cosine, 0.0)
    parallel = squared_sine < pair.parallel_below
    for place in range(5 if any_lane(parallel) else 1):
        end = convert(cosine, 1.0 if place % 2 else -1.0)
        if place == 0:  # start where the lines pass each other, and clamp to each segment in turn
            s = clip((on_first - cosine * on_second) / maximum(squared_sine, TINY), -first_half, first_half)
        else:
            s = end * first_half
        t = clip(s * cosine - on_second, -second_half, second_half) if place < 3 else end * second_half
        if place == 0 or place >= 3:
            s = clip(t * cosine + on_first, -first_half, first_half)
        gap = moved(moved(between, second.axis, t), first.axis, -s)
        counts = negate(parallel) if place == 0 else parallel & (found < 2.0)
        touching = counts & (dot(gap, gap) < pair.touching_gap * pair.touching_gap)
        if any_lane(touching):
            _add_contact(model, pose, pair, moved(first.centre, first.axis, s), gap, touching, bridges)
            found = where(touching, found + 1.0, found)


@inlined
def _add_contact(model: Model, pose: Pose, pair: Pair, start: Vec, gap: Vec, touching: Mask, bridges: Bridges) -> None:
    first, second, surface = model.capsules[pair.first], model.capsules[pair.second], pair.surface
    length = sqrt(dot(gap, gap))
    normal, distance = scaled(gap, 1.0 / maximum(length, TINY)), length - first.radius - second.radius
    point = moved(start, normal, 0.5 * distance + first.radius)
    other_point = minus(point, _shift(model, pose, pair))
    parting = minus(velocity_at(pose.motions[second.link], other_point), velocity_at(pose.motions[first.link], point))
    weight, target = spring(surface.softness, distance)
    for edge in range(pair.edges):
        force = edge_of(friction_pyramid(surface, normal, _tangent(normal)), edge) if pair.edges > 1 else normal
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
