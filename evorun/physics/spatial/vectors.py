"""Vectors, rotations, and the six-dimensional motions and wrenches of Featherstone 2008, chapter 2."""

from typing import NamedTuple

from evorun.compiler.lanes import Lanes, Mask, Slots, convert, inlined, sqrt, where
from evorun.compiler.maths import arctan, maximum

TINY = 1e-15


class Vec(NamedTuple):
    x: float
    y: float
    z: float


class Matrix(NamedTuple):
    """By columns. A rotation's are the turned axes."""

    x: Vec
    y: Vec
    z: Vec


class Spatial(NamedTuple):
    """A motion (spin, and the velocity at the origin) or a wrench (torque about the origin, and force)."""

    angular: Vec
    linear: Vec


class Quaternion(NamedTuple):
    w: float
    v: Vec


@inlined
def zero_vec(like: Lanes) -> Vec:
    zero = convert(like, 0.0)
    return Vec(zero, zero, zero)


@inlined
def zero_spatial(like: Lanes) -> Spatial:
    return Spatial(zero_vec(like), zero_vec(like))


@inlined
def vec_at(numbers: Slots[Lanes], at: int) -> Vec:
    return Vec(numbers[at], numbers[at + 1], numbers[at + 2])


@inlined
def put_vec(numbers: Slots[Lanes], at: int, a: Vec) -> None:
    numbers[at], numbers[at + 1], numbers[at + 2] = a


@inlined
def spatial_at(numbers: Slots[Lanes], at: int) -> Spatial:
    return Spatial(vec_at(numbers, at), vec_at(numbers, at + 3))


@inlined
def put_spatial(numbers: Slots[Lanes], at: int, a: Spatial) -> None:
    put_vec(numbers, at, a.angular)
    put_vec(numbers, at + 3, a.linear)


@inlined
def plus(a: Vec, b: Vec) -> Vec:
    return Vec(a.x + b.x, a.y + b.y, a.z + b.z)


@inlined
def minus(a: Vec, b: Vec) -> Vec:
    return Vec(a.x - b.x, a.y - b.y, a.z - b.z)


@inlined
def opposite(a: Vec) -> Vec:
    return Vec(-a.x, -a.y, -a.z)


@inlined
def scaled(a: Vec, factor: Lanes) -> Vec:
    return Vec(a.x * factor, a.y * factor, a.z * factor)


@inlined
def moved(a: Vec, direction: Vec, amount: Lanes) -> Vec:
    return Vec(a.x + direction.x * amount, a.y + direction.y * amount, a.z + direction.z * amount)


@inlined
def chosen(mask: Mask, a: Vec, b: Vec) -> Vec:
    return Vec(where(mask, a.x, b.x), where(mask, a.y, b.y), where(mask, a.z, b.z))


@inlined
def dot(a: Vec, b: Vec) -> Lanes:
    return a.x * b.x + a.y * b.y + a.z * b.z


@inlined
def cross(a: Vec, b: Vec) -> Vec:
    return Vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@inlined
def plus_cross(start: Vec, a: Vec, b: Vec) -> Vec:
    return Vec(start.x + a.y * b.z - a.z * b.y, start.y + a.z * b.x - a.x * b.z, start.z + a.x * b.y - a.y * b.x)


@inlined
def times(m: Matrix, a: Vec) -> Vec:
    return moved(moved(scaled(m.x, a.x), m.y, a.y), m.z, a.z)


@inlined
def plus_times(start: Vec, m: Matrix, a: Vec) -> Vec:
    return moved(moved(moved(start, m.x, a.x), m.y, a.y), m.z, a.z)


@inlined
def transposed(m: Matrix) -> Matrix:
    return Matrix(Vec(m.x.x, m.y.x, m.z.x), Vec(m.x.y, m.y.y, m.z.y), Vec(m.x.z, m.y.z, m.z.z))


@inlined
def product(m: Matrix, n: Matrix) -> Matrix:
    return Matrix(times(m, n.x), times(m, n.y), times(m, n.z))


@inlined
def summed(a: Spatial, b: Spatial) -> Spatial:
    return Spatial(plus(a.angular, b.angular), plus(a.linear, b.linear))


@inlined
def multiple(a: Spatial, factor: Lanes) -> Spatial:
    return Spatial(scaled(a.angular, factor), scaled(a.linear, factor))


@inlined
def plus_multiple(a: Spatial, b: Spatial, factor: Lanes) -> Spatial:
    return Spatial(moved(a.angular, b.angular, factor), moved(a.linear, b.linear, factor))


@inlined
def power(motion: Spatial, wrench: Spatial) -> Lanes:
    return dot(motion.angular, wrench.angular) + dot(motion.linear, wrench.linear)


@inlined
def velocity_at(motion: Spatial, point: Vec) -> Vec:
    return plus_cross(motion.linear, motion.angular, point)


@inlined
def plus_force_at(wrench: Spatial, point: Vec, force: Vec) -> Spatial:
    return Spatial(plus_cross(wrench.angular, point, force), plus(wrench.linear, force))


@inlined
def unit_quaternion_at(numbers: Slots[Lanes], at: int) -> Quaternion:
    w, v = numbers[at], vec_at(numbers, at + 1)
    inverse_length = 1.0 / sqrt(dot(v, v) + w * w)
    return Quaternion(w * inverse_length, scaled(v, inverse_length))


@inlined
def composed(p: Quaternion, q: Quaternion) -> Quaternion:
    return Quaternion(p.w * q.w - dot(p.v, q.v), plus_cross(moved(scaled(q.v, p.w), p.v, q.w), p.v, q.v))


@inlined
def rotation_matrix(q: Quaternion) -> Matrix:
    w, (x, y, z), (x2, y2, z2) = q.w, q.v, plus(q.v, q.v)
    return Matrix(
        Vec(1.0 - y * y2 - z * z2, x * y2 + w * z2, x * z2 - w * y2),
        Vec(x * y2 - w * z2, 1.0 - x * x2 - z * z2, y * z2 + w * x2),
        Vec(x * z2 + w * y2, y * z2 - w * x2, 1.0 - x * x2 - y * y2),
    )


@inlined
def axis_and_angle(q: Quaternion) -> tuple[Vec, Lanes]:
    """The short way round."""
    sine = sqrt(dot(q.v, q.v))
    inverse = 1.0 / maximum(sine, TINY)
    return scaled(q.v, where(q.w < 0.0, -inverse, inverse)), 4.0 * arctan(sine / (1.0 + abs(q.w)))
