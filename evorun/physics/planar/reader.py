"""Reads a planar `Model` from MuJoCo's own, in the rest pose."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from evorun.compiler.lanes import table_of
from evorun.physics.features import refuse_unknown_features, require
from evorun.physics.planar.model import (
    SLIDES,
    Body,
    Capsule,
    CapsulePair,
    Drag,
    FloorSphere,
    Joint,
    Limit,
    Model,
    Motor,
)
from evorun.physics.planar.vectors import Vec
from evorun.physics.softness import Softness, read_softness

MAX_BODIES = 12  # loops over bodies are unrolled, and more would take minutes to compile
_ROUNDING = 1e-12
_MIN_VALUE, _MIN_FRICTION = 1e-15, 1e-5  # MuJoCo's own floors


def read_model(source: Any) -> Model:
    """Raises `Unsupported` for a model that the engine would not step as MuJoCo does."""
    refuse_unknown_features(source)
    require(2 <= source.nbody <= MAX_BODIES + 1, f"more than {MAX_BODIES} bodies")
    require(source.nu > 0 and source.actuator_ctrllimited.all(), "motors without a control range")
    slide, hinge = int(mujoco.mjtJoint.mjJNT_SLIDE), int(mujoco.mjtJoint.mjJNT_HINGE)
    require(
        source.jnt_type.tolist() == [slide, slide] + [hinge] * (source.nbody - 1)
        and source.jnt_bodyid.tolist() == [1, 1, *range(1, source.nbody)]
        and (source.body_rootid[1:] == 1).all(),
        "joints other than two slides and a hinge on the root, and one hinge on each further body",
    )
    return _Reader(source).model()


def _is_zero(values: Any) -> bool:
    return bool(np.all(np.abs(values) < _ROUNDING))


class _Reader:
    """MuJoCo's body i + 1 is our body i, because its body 0 is the world."""

    def __init__(self, source: Any) -> None:
        self.source, self.rest = source, mujoco.MjData(source)
        mujoco.mj_kinematics(source, self.rest)
        self.axes, self.hinges = self.rest.xaxis[:SLIDES], self.rest.xanchor[SLIDES:]
        self.normal = np.cross(*self.axes)
        require(_is_zero(self.axes[0] @ self.axes[1]), "slides that are not at right angles")
        require(_is_zero(self.rest.xaxis[SLIDES:] @ self.axes.T), "hinges that leave the plane")
        self.floor: Any = None

    def model(self) -> Model:
        source, spheres, pairs = self.source, [], []
        for first, second in self._colliding_geoms():
            if source.geom_bodyid[first] == 0:
                spheres += self._floor_spheres(first, second)
            else:
                pairs.append(self._capsule_pair(first, second))
        floor = self.hinges[0] if self.floor is None else self.rest.geom_xpos[self.floor]
        in_fluid = source.opt.density > 0 or source.opt.viscosity > 0
        bodies = range(source.nbody - 1)
        return Model(
            bodies=table_of(Body, map(self._body, bodies)),
            joints=table_of(Joint, (self._joint(j, all_coupled=bool(pairs)) for j in range(source.nv))),
            motors=table_of(Motor, map(self._motor, range(source.nu))),
            limits=table_of(Limit, map(self._limit, np.flatnonzero(source.jnt_limited).tolist())),
            floor_spheres=table_of(FloorSphere, spheres),
            capsule_pairs=table_of(CapsulePair, pairs),
            drags=table_of(Drag, map(self._drag, bodies) if in_fluid else ()),
            gravity=self._in_plane(source.opt.gravity),
            root_height=float(self._in_plane(self.hinges[0] - floor).y - source.qpos0[1]),
            timestep=float(source.opt.timestep),
            rk4=bool(source.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4),
        )

    def _in_plane(self, vector: Any) -> Vec:
        """Rounding is cleared, so that the compiler sees the zeros."""
        return Vec(*(0.0 if _is_zero(part) else float(part) for part in self.axes @ vector))

    def _body(self, b: int) -> Body:
        source, parent = self.source, self.source.body_parentid[b + 1] - 1
        shares = (self.normal @ self.rest.ximat[b + 1].reshape(3, 3)) ** 2  # of each principal moment
        return Body(
            parent=parent,
            hinge=self._in_plane(self.hinges[b] - self.hinges[max(parent, 0)]),
            sign=np.sign(self.rest.xaxis[SLIDES + b] @ self.normal),
            rest_angle=source.qpos0[SLIDES + b],
            centre=self._in_plane(self.rest.xipos[b + 1] - self.hinges[b]),
            mass=source.body_mass[b + 1],
            moment=shares @ source.body_inertia[b + 1],
        )

    def _joint(self, j: int, all_coupled: bool) -> Joint:
        """A contact between two limbs couples joints that the tree does not."""
        source = self.source
        couplings, other = 0, j
        while other >= 0:
            couplings |= 1 << other
            other = other - 1 if all_coupled else int(source.dof_parentid[other])
        armature, damping = source.dof_armature[j], source.dof_damping[j]
        return Joint(armature, damping, source.jnt_stiffness[j], source.qpos_spring[j], couplings)

    def _motor(self, m: int) -> Motor:
        source = self.source
        gear = source.actuator_gear[m, 0] * source.actuator_gainprm[m, 0]
        return Motor(source.actuator_trnid[m, 0], gear, *source.actuator_ctrlrange[m])

    def _limit(self, j: int) -> Limit:
        source, (low, high) = self.source, self.source.jnt_range[j]
        require(high - low > 2 * source.jnt_margin[j], "a joint that is at both of its limits at once")
        softness = read_softness(
            source, source.jnt_margin[j], source.jnt_solref[j], source.jnt_solimp[j], source.dof_invweight0[j]
        )
        return Limit(j, low, high, softness)

    def _colliding_geoms(self) -> Iterator[tuple[int, int]]:
        """MuJoCo's filters: the type and affinity masks, a body and its parent, and `exclude`."""
        source = self.source
        for geoms in itertools.combinations(range(source.ngeom), 2):
            first, second = source.geom_bodyid[list(geoms)]
            matched = (source.geom_contype[list(geoms)] & source.geom_conaffinity[list(geoms[::-1])]).any()
            related = first == second or 0 != first == source.body_parentid[second]
            if matched and not related and (first << 16) + second not in source.exclude_signature:
                yield geoms

    def _contact_softness(self, first: int, second: int, pyramid_scale: float = 1.0) -> Softness:
        source, geoms = self.source, [first, second]
        require(source.geom_solref[geoms] > 0, "a solref that is not a time and a damping ratio")
        solref, solimp = source.geom_solref[geoms].mean(axis=0), source.geom_solimp[geoms].mean(axis=0)
        inverse_mass = source.body_invweight0[source.geom_bodyid[geoms], 0].sum()
        return read_softness(source, source.geom_margin[geoms].sum(), solref, solimp, inverse_mass * pyramid_scale)

    def _capsule(self, geom: int) -> Capsule:
        source, axis = self.source, self.rest.geom_xmat[geom, 2::3]
        require(source.geom_type[geom] == mujoco.mjtGeom.mjGEOM_CAPSULE, "contacts of shapes other than capsules")
        require(_is_zero(axis @ self.normal), "capsules that leave the plane")
        b, (radius, half_length, _) = source.geom_bodyid[geom] - 1, source.geom_size[geom]
        centre = self._in_plane(self.rest.geom_xpos[geom] - self.hinges[b])
        return Capsule(b, centre, self._in_plane(axis), half_length, radius)

    def _floor_spheres(self, floor: int, geom: int) -> list[FloorSphere]:
        source = self.source
        is_plane = source.geom_type[floor] == mujoco.mjtGeom.mjGEOM_PLANE
        require(is_plane and self.floor in (None, floor), "fixed obstacles other than one floor")
        require(
            _is_zero(self.rest.geom_xmat[floor, 2::3] - self.axes[1]), "a floor that is not across the second slide"
        )
        require(_is_zero(np.abs(self.axes) - [[1, 0, 0], [0, 0, 1]]), "contacts outside the x-z plane")
        self.floor, condim = floor, source.geom_condim[[floor, geom]].max()
        require(condim <= 3, "torsional or rolling friction")
        if condim == 1:  # the pyramid's four edges fall together, each with a quarter of the weight
            friction, pyramid_scale = 0.0, 4.0
        else:
            friction = max(source.geom_friction[[floor, geom], 0].max(), _MIN_FRICTION)
            pyramid_scale = (1 + friction**2) * 2 * friction**2
        softness, capsule = self._contact_softness(floor, geom, pyramid_scale), self._capsule(geom)
        ends = (np.add(capsule.centre, np.multiply(capsule.axis, side * capsule.half_length)) for side in (1, -1))
        return [
            FloorSphere(capsule.body, self._in_plane(end @ self.axes), capsule.radius, friction, softness)
            for end in ends
        ]

    def _capsule_pair(self, first: int, second: int) -> CapsulePair:
        require(self.source.geom_condim[[first, second]] == 1, "friction between the robot's own limbs")
        apart = self.rest.geom_xpos[first] - self.rest.geom_xpos[second]
        require(_is_zero(apart @ self.normal), "contacts between limbs in different planes")
        return CapsulePair(self._capsule(first), self._capsule(second), self._contact_softness(first, second))

    def _drag(self, b: int) -> Drag:
        source, principal_axes = self.source, self.rest.ximat[b + 1].reshape(3, 3).T
        upright = int(np.abs(principal_axes @ self.normal).argmax())
        require(_is_zero(self.axes @ principal_axes[upright]), "a body in a fluid whose inertia is tilted")
        mass, moments = source.body_mass[b + 1], source.body_inertia[b + 1]
        require(mass > _MIN_VALUE, "a body without mass in a fluid")
        half_sizes = np.sqrt(1.5 / mass * np.maximum(moments.sum() - 2 * moments, _MIN_VALUE))
        depth, length, width = np.roll(half_sizes, -upright)
        density, viscosity, radius = source.opt.density, source.opt.viscosity, half_sizes.mean()
        return Drag(
            body=b,
            axis=self._in_plane(principal_axes[(upright + 1) % 3]),
            viscous=6 * math.pi * viscosity * radius,
            viscous_spin=8 * math.pi * viscosity * radius**3,
            along=2 * density * width * depth,
            across=2 * density * length * depth,
            spin=density * depth * (length**4 + width**4) / 2,
        )
