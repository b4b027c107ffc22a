"""Inertia: the map from a motion to a momentum. A rigid body's has ten numbers, and an articulated body's 21."""

from typing import NamedTuple

from evorun.compiler.lanes import Lanes, convert, inlined
from evorun.physics.spatial.vectors import (
    Matrix,
    Spatial,
    Vec,
    cross,
    dot,
    minus,
    moved,
    plus,
    plus_times,
    product,
    scaled,
    times,
    transposed,
    zero_vec,
)


class Symmetric(NamedTuple):
    diagonal: Vec
    others: Vec  # xy, xz, yz


class Rigid(NamedTuple):
    moment: Symmetric  # about the origin
    lever: Vec  # the mass times its centre
    mass: Lanes


class Inertia(NamedTuple):
    """The matrix [[turning, coupling], [couplingᵀ, moving]]."""

    turning: Symmetric
    coupling: Matrix
    moving: Symmetric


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
def _added(s: Symmetric, t: Symmetric) -> Symmetric:
    return Symmetric(plus(s.diagonal, t.diagonal), plus(s.others, t.others))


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
def as_articulated(body: Rigid) -> Inertia:
    (x, y, z), zero = body.lever, convert(body.mass, 0.0)
    return Inertia(body.moment, Matrix(Vec(zero, z, -y), Vec(-z, zero, x), Vec(y, -x, zero)), isotropic(body.mass))


@inlined
def point_inertia(point: Vec, mass: Symmetric) -> Inertia:
    """Of a point whose mass depends on the direction."""
    columns = full(mass)
    coupling = Matrix(cross(point, columns.x), cross(point, columns.y), cross(point, columns.z))
    rows = transposed(coupling)
    x, y, z = cross(point, rows.x), cross(point, rows.y), cross(point, rows.z)
    return Inertia(Symmetric(Vec(x.x, y.y, z.z), Vec(x.y, x.z, y.z)), coupling, mass)


@inlined
def combined(a: Inertia, b: Inertia) -> Inertia:
    m, n = a.coupling, b.coupling
    coupling = Matrix(plus(m.x, n.x), plus(m.y, n.y), plus(m.z, n.z))
    return Inertia(_added(a.turning, b.turning), coupling, _added(a.moving, b.moving))


@inlined
def momentum(inertia: Inertia, motion: Spatial) -> Spatial:
    return Spatial(
        plus_times(times(full(inertia.turning), motion.angular), inertia.coupling, motion.linear),
        plus_times(times(full(inertia.moving), motion.linear), transposed(inertia.coupling), motion.angular),
    )


@inlined
def plus_dyad(inertia: Inertia, a: Spatial, b: Spatial) -> Inertia:
    """inertia + a·bᵀ, where a and b are parallel."""
    (x, y, z), lever = inertia.coupling, a.angular
    coupling = Matrix(moved(x, lever, b.linear.x), moved(y, lever, b.linear.y), moved(z, lever, b.linear.z))
    return Inertia(
        plus_outer(inertia.turning, a.angular, b.angular), coupling, plus_outer(inertia.moving, a.linear, b.linear)
    )


@inlined
def factored(inertia: Inertia) -> Inertia:
    """For `free_response`: the inverses of the moving block and of its Schur complement, and coupling·moving⁻¹."""
    inverse_mass = _inverse(inertia.moving)
    arm, rest = product(inertia.coupling, full(inverse_mass)), inertia.turning
    for k in range(3):
        rest = plus_outer(rest, scaled(arm[k], convert(arm.x.x, -1.0)), inertia.coupling[k])
    return Inertia(_inverse(rest), arm, inverse_mass)


@inlined
def free_response(factors: Inertia, wrench: Spatial) -> Spatial:
    """The acceleration that a wrench gives to a body that nothing holds."""
    spin = times(full(factors.turning), minus(wrench.angular, times(factors.coupling, wrench.linear)))
    return Spatial(spin, minus(times(full(factors.moving), wrench.linear), times(transposed(factors.coupling), spin)))
