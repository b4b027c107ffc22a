"""Rows that join two links, and so break the tree: contacts between limbs, and the limits of ball joints.

Lanes seldom have the same ones, so each packs its own into the first places.
"""

from typing import NamedTuple

from evorun.compiler.lanes import Lanes, Mask, Slots, afresh, any_lane, convert, inlined, where
from evorun.physics.softness import spring
from evorun.physics.spatial.kinematics import Pose
from evorun.physics.spatial.model import Model
from evorun.physics.spatial.vectors import (
    Spatial,
    Vec,
    axis_and_angle,
    chosen,
    dot,
    moved,
    scaled,
    unit_quaternion_at,
    vec_at,
    zero_vec,
)


class End(NamedTuple):
    link: Lanes
    body: Lanes
    torque: Vec  # of the bridge's force, about this link's origin


class Bridge(NamedTuple):
    """A unit of it pushes the second end with `force`, and the first with the opposite."""

    first: End
    second: End
    force: Vec
    weight: Lanes
    target: Lanes


class Bridges(NamedTuple):
    used: Slots[int]  # places, and then the most that have been
    counts: Slots[Lanes]
    rows: Slots[Bridge]
    guesses: Slots[Lanes]


@inlined
def no_bridge(like: Lanes) -> Bridge:
    zero, nothing = convert(like, 0.0), zero_vec(like)
    return Bridge(End(zero, zero, nothing), End(zero, zero, nothing), nothing, zero, zero)


@inlined
def end_on(link: int, body: int, torque: Vec) -> End:
    return End(convert(torque.x, link), convert(torque.x, body), torque)


@inlined
def _chosen_end(mask: Mask, a: End, b: End) -> End:
    return End(where(mask, a.link, b.link), where(mask, a.body, b.body), chosen(mask, a.torque, b.torque))


@inlined
def add_bridge(bridges: Bridges, present: Mask, new: Bridge) -> None:
    count, counts = bridges.used[0], bridges.counts[0]
    if any_lane(present & (counts == count)):
        bridges.rows[count], bridges.used[0] = no_bridge(counts), count + 1
        if count == bridges.used[1]:
            bridges.guesses[count], bridges.used[1] = 1.0, count + 1
    for k in range(bridges.used[0]):
        here, old = present & (counts == k), bridges.rows[afresh(k)]
        if any_lane(here):
            bridges.rows[k] = Bridge(
                _chosen_end(here, new.first, old.first),
                _chosen_end(here, new.second, old.second),
                chosen(here, new.force, old.force),
                where(here, new.weight, old.weight),
                where(here, new.target, old.target),
            )
    bridges.counts[0] = where(present, counts + 1.0, counts)


@inlined
def wrench_where(bridge: Bridge, is_first: Mask, is_second: Mask) -> Spatial:
    one = convert(bridge.weight, 1.0)
    first, second = where(is_first, one, 0.0), where(is_second, one, 0.0)
    torque = moved(scaled(bridge.second.torque, second), bridge.first.torque, -first)
    return Spatial(torque, scaled(bridge.force, second - first))


@inlined
def wrench_on_link(bridge: Bridge, link: Lanes) -> Spatial:
    return wrench_where(bridge, bridge.first.link == link, bridge.second.link == link)


@inlined
def ball_limits(model: Model, position: Slots[Lanes], velocity: Slots[Lanes], pose: Pose, bridges: Bridges) -> None:
    """A torque against the joint's whole rotation. No other joint of its body can turn, and so none feels it."""
    for b in range(len(model.balls)):
        ball = model.balls[b]
        if ball.is_limited:
            axis, angle = axis_and_angle(unit_quaternion_at(position, ball.coordinate))
            weight, target = spring(ball.softness, ball.max_angle - angle)
            target += ball.softness.damping * dot(axis, vec_at(velocity, ball.dof))
            torque = zero_vec(angle)
            for k in range(3):
                torque = moved(torque, pose.axes[ball.dof + k].angular, -axis[k])
            ends = end_on(model.links[ball.link].parent, 0, torque), end_on(ball.link, 0, torque)
            add_bridge(bridges, weight > 0.0, Bridge(ends[0], ends[1], zero_vec(angle), weight, target))
