"""Reads a planar `Model` from MuJoCo's own, in the rest pose."""

import math
from typing import Any

import mujoco
import numpy as np

from evorun.compiler.lanes import table_of
from evorun.physics.features import refuse_unknown_features, require
from evorun.physics.integrators import EULER, RK4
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
from evorun.physics.reading import Touch, limit_softness, touches

MAX_BODIES = 12  # loops over bodies are unrolled, and more would take minutes to compile
_ROUNDING = 1e-12
_MIN_VALUE = 1e-15  # MuJoCo's own
_FEATURES = "density viscosity"  # beyond those of both engines


def read_model(source: Any) -> Model:
    """Raises `Unsupported` for a model that the engine would not step as MuJoCo does."""
    refuse_unknown_features(source, _FEATURES)
    require(source.opt.integrator in (EULER, RK4), "integrators other than Euler and RK4")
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
        for touch in touches(source):
            if source.geom_bodyid[touch.first] == 0:
                spheres += self._floor_spheres(touch)
            else:
                pairs.append(self._capsule_pair(touch))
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
            rk4=bool(source.opt.integrator == RK4),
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
        low, high = self.source.jnt_range[j]
        return Limit(j, low, high, limit_softness(self.source, j))

    def _capsule(self, geom: int) -> Capsule:
        source, axis = self.source, self.rest.geom_xmat[geom, 2::3]
        require(source.geom_type[geom] == mujoco.mjtGeom.mjGEOM_CAPSULE, "contacts of shapes other than capsules")
        require(_is_zero(axis @ self.normal), "capsules that leave the plane")
        b, (radius, half_length, _) = source.geom_bodyid[geom] - 1, source.geom_size[geom]
        centre = self._in_plane(self.rest.geom_xpos[geom] - self.hinges[b])
        return Capsule(b, centre, self._in_plane(axis), half_length, radius)

    def _floor_spheres(self, touch: Touch) -> list[FloorSphere]:
        source, floor = self.source, touch.first
        is_plane = source.geom_type[floor] == mujoco.mjtGeom.mjGEOM_PLANE
        require(is_plane and self.floor in (None, floor), "fixed obstacles other than one floor")
        require(
            _is_zero(self.rest.geom_xmat[floor, 2::3] - self.axes[1]), "a floor that is not across the second slide"
        )
        require(_is_zero(np.abs(self.axes) - [[1, 0, 0], [0, 0, 1]]), "contacts outside the x-z plane")
        self.floor, capsule = floor, self._capsule(touch.second)
        ends = (np.add(capsule.centre, np.multiply(capsule.axis, side * capsule.half_length)) for side in (1, -1))
        return [
            FloorSphere(
                capsule.body, self._in_plane(end @ self.axes), capsule.radius, touch.friction[0], touch.as_pyramid()
            )
            for end in ends
        ]

    def _capsule_pair(self, touch: Touch) -> CapsulePair:
        first, second, friction, softness = touch
        require(not any(friction), "friction between the robot's own limbs")
        apart = self.rest.geom_xpos[first] - self.rest.geom_xpos[second]
        require(_is_zero(apart @ self.normal), "contacts between limbs in different planes")
        return CapsulePair(self._capsule(first), self._capsule(second), softness)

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
