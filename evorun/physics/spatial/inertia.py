"""Inertia: the map from a motion to a momentum. A rigid body's has ten numbers, and an articulated body's 21.

The latter is the symmetric matrix [[turning, coupling], [couplingᵀ, moving]], kept as its lower triangle in a
table with a row for each link. It is changed in place, entry by entry, since it does not fit in registers.
"""

from typing import NamedTuple

from evorun.compiler.lanes import Lanes, Slots, afresh, convert, inlined, local
from evorun.physics.spatial.vectors import (
    Matrix,
    Spatial,
    Vec,
    cross,
    dot,
    minus,
    opposite,
    product,
    scaled,
    spatial_at,
    times,
    transposed,
    zero_vec,
)

ENTRIES = 21


class Symmetric(NamedTuple):
    diagonal: Vec
    others: Vec  # xy, xz, yz


class Rigid(NamedTuple):
    moment: Symmetric  # about the origin
    lever: Vec  # the mass times its centre
    mass: Lanes


class Loose(NamedTuple):
    """The inverse of an articulated inertia, by blocks."""

    turning: Symmetric  # the inverse of the Schur complement
    arm: Matrix  # coupling·moving⁻¹
    moving: Symmetric  # the inverse


@inlined
def full(s: Symmetric) -> Matrix:
    (xx, yy, zz), (xy, xz, yz) = s
    return Matrix(Vec(xx, xy, xz), Vec(xy, yy, yz), Vec(xz, yz, zz))


@inlined
def isotropic(value: Lanes) -> Symmetric:
    return Symmetric(Vec(value, value, value), zero_vec(value))


@inlined
def plus_outer(s: Symmetric, a: Vec, b: Vec) -> Symmetric:
    """s + a·bᵀ, where the caller knows that the result is symmetric."""
    (xx, yy, zz), (xy, xz, yz) = s
    return Symmetric(
        Vec(xx + a.x * b.x, yy + a.y * b.y, zz + a.z * b.z), Vec(xy + a.x * b.y, xz + a.x * b.z, yz + a.y * b.z)
    )


@inlined
def _inverse(s: Symmetric) -> Symmetric:
    x, y, z = full(s)
    first, second, third = cross(y, z), cross(z, x), cross(x, y)
    scale = 1.0 / dot(x, first)
    return Symmetric(scaled(Vec(first.x, second.y, third.z), scale), scaled(Vec(first.y, first.z, second.z), scale))


@inlined
def rigid_inertia(mass: Lanes, centre: Vec, central_moment: Symmetric) -> Rigid:
    """The parallel-axis theorem."""
    lever = scaled(centre, mass)
    ((xx, yy, zz), (xy, xz, yz)), (a, b, c), (x, y, z) = central_moment, lever, centre
    diagonal = Vec(xx + b * y + c * z, yy + a * x + c * z, zz + a * x + b * y)
    return Rigid(Symmetric(diagonal, Vec(xy - a * y, xz - a * z, yz - b * z)), lever, mass)


@inlined
def _entry(row: int, column: int) -> int:
    return row * (row + 1) // 2 + column


@inlined
def _six(a: Spatial) -> tuple[Lanes, ...]:
    return a.angular.x, a.angular.y, a.angular.z, a.linear.x, a.linear.y, a.linear.z


@inlined
def set_rigid(inertias: Slots[Lanes], link: int, body: Rigid) -> None:
    ((xx, yy, zz), (xy, xz, yz)), (x, y, z), m = body
    o = convert(m, 0.0)
    entries = (xx, xy, yy, xz, yz, zz, o, z, -y, m, -z, o, x, o, m, y, -x, o, o, o, m)
    for k in range(ENTRIES):
        inertias[link, k] = entries[k]


@inlined
def add_point_mass(inertias: Slots[Lanes], link: int, point: Vec, mass: Symmetric) -> None:
    """Of a point whose mass depends on the direction."""
    moving = full(mass)
    coupling = Matrix(cross(point, moving.x), cross(point, moving.y), cross(point, moving.z))
    for row in range(3):
        for column in range(3):
            inertias[link, _entry(3 + row, column)] += coupling[row][column]
            if column <= row:
                inertias[link, _entry(3 + row, 3 + column)] += moving[row][column]
    for row in range(3):
        turning = cross(point, transposed(coupling)[row])
        for column in range(3):
            if column <= row:
                inertias[link, _entry(row, column)] += turning[column]


@inlined
def momentum(inertias: Slots[Lanes], link: int, motion: Spatial) -> Spatial:
    speeds, sums, link = _six(motion), local(motion.angular.x, 6), afresh(link)
    for row in range(6):
        sums[row] = inertias[link, _entry(row, row)] * speeds[row]
    for distance in range(1, 6):  # by diagonals, so that no sum waits long for its last term
        for row in range(6):
            if row >= distance:
                entry = inertias[link, _entry(row, row - distance)]
                sums[row] += entry * speeds[row - distance]
                sums[row - distance] += entry * speeds[row]
    return spatial_at(sums, 0)


@inlined
def take_dyad(inertias: Slots[Lanes], link: int, a: Spatial, factor: Lanes) -> None:
    """Subtract factor·a·aᵀ."""
    parts, link = _six(a), afresh(link)
    for row in range(6):
        for column in range(6):
            if column <= row:
                inertias[link, _entry(row, column)] -= (parts[row] * factor) * parts[column]


@inlined
def pass_on(inertias: Slots[Lanes], link: int, a: Spatial, factor: Lanes, parent: int) -> None:
    """Add the link's inertia, less factor·a·aᵀ, to the parent's."""
    parts, link = _six(a), afresh(link)
    for row in range(6):
        for column in range(6):
            if column <= row:
                k = _entry(row, column)
                inertias[parent, k] = (inertias[parent, k] + inertias[link, k]) - (parts[row] * factor) * parts[column]


@inlined
def _block(inertias: Slots[Lanes], link: int, at: int) -> Symmetric:
    diagonal = Vec(
        inertias[link, _entry(at, at)], inertias[link, _entry(at + 1, at + 1)], inertias[link, _entry(at + 2, at + 2)]
    )
    xy, xz, yz = _entry(at + 1, at), _entry(at + 2, at), _entry(at + 2, at + 1)
    return Symmetric(diagonal, Vec(inertias[link, xy], inertias[link, xz], inertias[link, yz]))


@inlined
def _coupling(inertias: Slots[Lanes], link: int, column: int) -> Vec:
    k = _entry(3 + column, 0)
    return Vec(inertias[link, k], inertias[link, k + 1], inertias[link, k + 2])


@inlined
def loosened(inertias: Slots[Lanes], link: int) -> Loose:
    coupling = Matrix(_coupling(inertias, link, 0), _coupling(inertias, link, 1), _coupling(inertias, link, 2))
    moving, rest = _inverse(_block(inertias, link, 3)), _block(inertias, link, 0)
    arm = product(coupling, full(moving))
    for k in range(3):
        rest = plus_outer(rest, opposite(arm[k]), coupling[k])
    return Loose(_inverse(rest), arm, moving)


@inlined
def free_response(body: Loose, wrench: Spatial) -> Spatial:
    """The acceleration that a wrench gives to a body that nothing holds."""
    spin = times(full(body.turning), minus(wrench.angular, times(body.arm, wrench.linear)))
    return Spatial(spin, minus(times(full(body.moving), wrench.linear), times(transposed(body.arm), spin)))
