"""Planar vectors, and the planar form of spatial algebra (Featherstone 2008, section 2.16)."""

from typing import NamedTuple

from evorun.compiler.lanes import Lanes, inlined


class Vec(NamedTuple):
    x: Lanes
    y: Lanes


class Spatial(NamedTuple):
    """A motion (spin, and velocity at the origin) or a wrench (torque about the origin, and force)."""

    angular: Lanes
    x: Lanes
    y: Lanes


class Inertia(NamedTuple):
    """A symmetric 3×3 matrix from motions to wrenches; `a` is the angular axis."""

    aa: Lanes
    ax: Lanes
    ay: Lanes
    xx: Lanes
    xy: Lanes
    yy: Lanes


@inlined
def dot(a: Vec, b: Vec) -> Lanes:
    return a.x * b.x + a.y * b.y


@inlined
def moved(point: Vec, direction: Vec, distance: Lanes) -> Vec:
    return Vec(point.x + distance * direction.x, point.y + distance * direction.y)


@inlined
def rotated(vector: Vec, turn: Vec) -> Vec:
    """`turn` is the cosine and sine of the angle."""
    return Vec(turn.x * vector.x - turn.y * vector.y, turn.y * vector.x + turn.x * vector.y)


@inlined
def wrench_at(point: Vec, force: Vec) -> Spatial:
    return Spatial(point.x * force.y - point.y * force.x, force.x, force.y)


@inlined
def velocity_at(point: Vec, motion: Spatial) -> Vec:
    return Vec(motion.x - motion.angular * point.y, motion.y + motion.angular * point.x)


@inlined
def power(motion: Spatial, wrench: Spatial) -> Lanes:
    return motion.angular * wrench.angular + motion.x * wrench.x + motion.y * wrench.y


@inlined
def plus(a: Spatial, b: Spatial, times: Lanes) -> Spatial:
    """a + times·b"""
    return Spatial(a.angular + times * b.angular, a.x + times * b.x, a.y + times * b.y)


@inlined
def rigid_inertia(mass: Lanes, moment: Lanes, centre: Vec) -> Inertia:
    return Inertia(moment + mass * dot(centre, centre), -mass * centre.y, mass * centre.x, mass, 0.0, mass)


@inlined
def combined(a: Inertia, b: Inertia) -> Inertia:
    return Inertia(a.aa + b.aa, a.ax + b.ax, a.ay + b.ay, a.xx + b.xx, a.xy + b.xy, a.yy + b.yy)


@inlined
def stiffened(inertia: Inertia, line: Spatial, weight: Lanes) -> Inertia:
    """inertia + weight·line·lineᵀ: more resistance to motion along that line of force."""
    a, x, y = weight * line.angular, weight * line.x, weight * line.y
    return Inertia(
        inertia.aa + a * line.angular,
        inertia.ax + a * line.x,
        inertia.ay + a * line.y,
        inertia.xx + x * line.x,
        inertia.xy + x * line.y,
        inertia.yy + y * line.y,
    )


@inlined
def momentum(inertia: Inertia, motion: Spatial) -> Spatial:
    return Spatial(
        power(motion, Spatial(inertia.aa, inertia.ax, inertia.ay)),
        power(motion, Spatial(inertia.ax, inertia.xx, inertia.xy)),
        power(motion, Spatial(inertia.ay, inertia.xy, inertia.yy)),
    )
