"""Reads a `Model` from MuJoCo's own, in the rest pose."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np

from evorun.compiler.data import data_of
from evorun.physics.features import refuse_unknown_features, require
from evorun.physics.integrators import EULER, IMPLICIT_FAST, RK4
from evorun.physics.reading import Touch, limit_softness, touches
from evorun.physics.softness import read_softness
from evorun.physics.spatial.model import (
    BALL,
    FREE,
    HINGE,
    PYRAMID_EDGES,
    SLIDE,
    Ball,
    Body,
    Capsule,
    Dof,
    FloorPoint,
    Friction,
    Joint,
    Layout,
    Limit,
    Link,
    Marker,
    Mass,
    Meeting,
    Model,
    Motor,
    Options,
    Pair,
    Patch,
    Pivot,
    Scalar,
    Surface,
)
from evorun.physics.spatial.vectors import TINY, Matrix, Quaternion, Vec

# The stack holds a matrix of the degrees of freedom, and every row between limbs that there could be at once.
MAX_DOFS, MAX_BRIDGES = 160, 5120
_FEATURES = """
    npair dof_frictionloss jnt_actfrclimited actuator_biastype actuator_biasprm actuator_forcelimited
"""  # beyond those of both engines
_PLANE, _SPHERE, _CAPSULE, _BOX = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("PLANE", "SPHERE", "CAPSULE", "BOX")
)
_SPARE = 1e-3  # in quick tests of distance, so that rounding hides no contact
_PARALLEL_BELOW = 1e-8  # MuJoCo's own, for the squared sine between two capsules
_UNBOUNDED = (-math.inf, math.inf)


def read_model(source: Any, marked_bodies: Iterable[int] = (), marked_sites: Iterable[int] = ()) -> Model:
    """Raises `Unsupported` for a model that the engine would not step as MuJoCo does."""
    refuse_unknown_features(source, _FEATURES)
    require(source.opt.integrator in (EULER, RK4, IMPLICIT_FAST), "integrators other than Euler, implicitfast and RK4")
    require(0 < source.nv <= MAX_DOFS, f"more than {MAX_DOFS} degrees of freedom")
    return _Reader(source).model(marked_bodies, marked_sites)


class _Frame(NamedTuple):
    position: Any
    turn: Any

    def point(self, in_world: Any) -> Vec:
        return self.direction(in_world - self.position)

    def direction(self, in_world: Any) -> Vec:
        return Vec(*in_world @ self.turn)


def _tangent(normal: Any) -> Any:
    """As MuJoCo chooses one."""
    guide = np.eye(3)[1 if abs(normal[1]) < 0.5 else 2]
    across = guide - normal * (guide @ normal)
    return across / np.linalg.norm(across)


def _around(axis: Any) -> Any:
    return np.column_stack([_tangent(axis), np.cross(axis, _tangent(axis)), axis])


class _Reader:
    def __init__(self, source: Any) -> None:
        self.source, self.rest = source, mujoco.MjData(source)
        for at in source.jnt_qposadr[source.jnt_type == FREE]:
            self.rest.qpos[at : at + 7] = 0, 0, 0, 1, 0, 0, 0
        mujoco.mj_kinematics(source, self.rest)
        leaders = np.unique(source.body_weldid).tolist()
        self.link_of = np.array([leaders.index(leader) for leader in source.body_weldid])
        self.frames, self.joints = [_Frame(np.zeros(3), np.eye(3))], list[Joint]()
        self.links = [Link(0, 0, self._mass([0], self.frames[0]))]
        for body in leaders[1:]:
            self._add_link(body)

    def model(self, marked_bodies: Iterable[int], marked_sites: Iterable[int]) -> Model:
        source, rest = self.source, self.rest
        markers = [self._marker(body, rest.xpos[body]) for body in marked_bodies]
        markers += [self._marker(source.site_bodyid[site], rest.site_xpos[site]) for site in marked_sites]
        sizes = (source.nq, source.nv, 10 * source.nbody, 6 * source.nbody, source.nv, source.nv, 6 * source.nbody, 3)
        on_floor, between_limbs = list[Touch](), list[Touch]()
        for touch in touches(source):
            (on_floor if source.geom_type[touch.first] == _PLANE else between_limbs).append(touch)
        geoms = sorted({geom for touch in between_limbs for geom in touch[:2]})
        capsules = list(map(self._capsule, geoms))
        pairs = [self._pair(touch, geoms, capsules) for touch in between_limbs]
        patches, floor_points = self._floor(on_floor)
        joints = range(source.njnt)
        balls = [self._ball(j) for j in joints if source.jnt_type[j] in (FREE, BALL)]
        bridges = len(balls) + sum(meeting.edges * (1 + (meeting.parallel_below > 0)) for _, meeting in pairs)
        require(bridges <= MAX_BRIDGES, f"so many pairs of limbs that can touch ({len(pairs):,})")
        options = Options(
            source.opt.timestep, Vec(*source.opt.gravity), source.opt.integrator, source.actuator_biastype.any()
        )
        return Model(
            options=data_of(Options, [options]),
            layout=data_of(Layout, [Layout(*itertools.accumulate((*sizes, 3 * len(markers))))], needs=source.nq),
            links=data_of(Link, self.links),
            joints=data_of(Joint, sorted(self.joints, key=self._depth)),
            pivots=data_of(Pivot, sorted(self._pivots(), key=self._depth)),
            free_joints=data_of(Pivot, (Pivot(j.link, j.before, j.dof) for j in self.joints if j.kind == FREE)),
            dofs=data_of(Dof, map(self._dof, range(source.nv))),
            scalars=data_of(
                Scalar, (Scalar(at, dof) for dof in range(source.nv) if (at := self._coordinate(dof)) >= 0)
            ),
            balls=data_of(Ball, balls),
            motors=data_of(Motor, (motor for m in range(source.nu) for motor in self._motors(m))),
            limits=data_of(
                Limit, (self._limit(j) for j in joints if source.jnt_limited[j] and source.jnt_type[j] > BALL)
            ),
            frictions=data_of(Friction, map(self._friction, np.flatnonzero(source.dof_frictionloss).tolist())),
            patches=data_of(Patch, patches),
            floor_points=data_of(FloorPoint, floor_points),
            capsules=data_of(Capsule, capsules),
            pairs=data_of(Pair, (pair for pair, _ in pairs), needs=bridges, least_room=320),
            meetings=data_of(Meeting, (meeting for _, meeting in pairs), needs=bridges, least_room=320),
            bodies=data_of(Body, map(self._body, range(source.nbody))),
            markers=data_of(Marker, markers),
        )

    def _add_link(self, body: int) -> None:
        source, n = self.source, len(self.links)
        parent = self.link_of[source.body_parentid[body]]
        frame, before, moves_origin = self.frames[parent], parent, parent == 0
        for j in range(source.body_jntadr[body], source.body_jntadr[body] + source.body_jntnum[body]):
            for kind, coordinate, dof, turn in self._parts(j):
                rest = self.rest.qpos[coordinate]
                place = frame.point(self.rest.xanchor[j]), Matrix(*map(frame.direction, turn.T))
                self.joints.append(Joint(kind, n, before, coordinate, dof, rest, moves_origin, *place))
                frame, before, moves_origin = _Frame(self.rest.xanchor[j], turn), n, moves_origin and kind == SLIDE
        is_loose = source.jnt_type[j] == FREE and source.tree_dofnum[source.body_treeid[body]] == 6
        require(not is_loose or source.opt.integrator != IMPLICIT_FAST, "implicitfast for a loose body without joints")
        self.frames.append(frame)
        mass = self._mass(np.flatnonzero(self.link_of == n), frame)
        self.links.append(Link(parent, self.links[parent].root or n, mass))

    def _pivots(self) -> Iterator[Pivot]:
        for joint in self.joints:
            for k in range({FREE: 0, BALL: 3}.get(joint.kind, 1)):
                yield Pivot(joint.link, joint.link if k else joint.before, joint.dof + k)

    def _depth(self, part: Joint | Pivot) -> int:
        depth, dof = 0, part.dof
        while (dof := self.source.dof_parentid[dof]) >= 0:
            depth += 1
        return depth

    def _parts(self, j: int) -> list[tuple[int, int, int, Any]]:
        """The kind, coordinate, degree of freedom and axes. A free joint with forces is three slides and a ball."""
        source, turn = self.source, self.rest.xmat[self.source.jnt_bodyid[j]].reshape(3, 3)
        kind, at, dof = source.jnt_type[j], source.jnt_qposadr[j], source.jnt_dofadr[j]
        forces = (
            source.jnt_stiffness[j],
            source.dof_armature[dof],
            source.dof_damping[dof],
            source.dof_frictionloss[dof],
        )
        if kind == FREE and any(forces):
            return [*((SLIDE, at + k, dof + k, _around(np.eye(3)[k])) for k in range(3)), (BALL, at + 3, dof + 3, turn)]
        return [(kind, at, dof, _around(self.rest.xaxis[j]) if kind in (SLIDE, HINGE) else turn)]

    def _mass(self, bodies: Any, frame: _Frame) -> Mass:
        masses, centres = self.source.body_mass[bodies], self.rest.xipos[bodies]
        centre = np.average(centres, axis=0, weights=masses if masses.any() else None)
        turns, arms = self.rest.ximat[bodies].reshape(-1, 3, 3), centres - centre
        spread = np.einsum("b,bi,bj->ij", masses, arms, arms)
        own = np.einsum("bik,bk,bjk->ij", turns, self.source.body_inertia[bodies], turns)
        moments, axes = np.linalg.eigh(own + np.trace(spread) * np.eye(3) - spread)
        least, _, most = map(frame.direction, (axes * np.sqrt(abs(moments - moments[1]))).T)
        is_round = moments[2] - moments[1] <= 8 * np.spacing(moments[2])
        return Mass(masses.sum(), frame.point(centre), moments[1], least, most, is_round)

    def _body(self, body: int) -> Body:
        source, top, link = self.source, self.source.body_rootid[body], self.link_of[body]
        mass, below_top = source.body_mass[body], source.body_subtreemass[top]
        shares = mass / below_top if below_top > TINY else body == top, mass / source.body_mass.sum()
        return Body(link, top, *shares, self._mass([body], self.frames[link]))

    def _marker(self, body: int, point: Any) -> Marker:
        return Marker(self.link_of[body], self.frames[self.link_of[body]].point(point))

    def _coordinate(self, dof: int) -> int:
        """−1 if it turns a quaternion."""
        source, j = self.source, self.source.dof_jntid[dof]
        offset = dof - source.jnt_dofadr[j]
        return -1 if source.jnt_type[j] == BALL or offset >= 3 else int(source.jnt_qposadr[j] + offset)

    def _dof(self, dof: int) -> Dof:
        source, j, at = self.source, self.source.dof_jntid[dof], self._coordinate(dof)
        spring = (at, source.jnt_stiffness[j], source.qpos_spring[at]) if at >= 0 else (0, 0.0, 0.0)
        drive = source.jnt_actfrcrange[j] if source.jnt_actfrclimited[j] else _UNBOUNDED
        return Dof(source.dof_armature[dof], source.dof_damping[dof], *spring, *drive)

    def _ball(self, j: int) -> Ball:
        source, skipped = self.source, 3 * (self.source.jnt_type[j] == FREE)
        at, dof, is_limited = source.jnt_qposadr[j] + skipped, source.jnt_dofadr[j] + skipped, source.jnt_limited[j]
        spring = source.jnt_stiffness[j], Quaternion(source.qpos_spring[at], Vec(*-source.qpos_spring[at + 1 : at + 4]))
        limit: Any = (True, source.jnt_range[j].max(), limit_softness(source, j)) if is_limited else (False, 0, None)
        return Ball(self.link_of[source.jnt_bodyid[j]], at, dof, *spring, *limit)

    def _motors(self, m: int) -> Iterator[Motor]:
        source, j, is_servo = self.source, self.source.actuator_trnid[m, 0], self.source.actuator_biastype[m]
        kind, at, dof = source.jnt_type[j], source.jnt_qposadr[j], source.jnt_dofadr[j]
        require(is_servo <= mujoco.mjtBias.mjBIAS_AFFINE.value, "actuators other than motors and servos")
        require(kind != FREE and not (is_servo and kind == BALL), "a motor on a free joint, or a servo on a ball")
        controls = source.actuator_ctrlrange[m] if source.actuator_ctrllimited[m] else _UNBOUNDED
        forces = source.actuator_forcerange[m] if source.actuator_forcelimited[m] else _UNBOUNDED
        for k, gear in enumerate(source.actuator_gear[m, : 3 if kind == BALL else 1]):
            bias = source.actuator_biasprm[m, :3] * [1, gear, gear] * is_servo
            yield Motor._make((m, at, dof + k, gear, *controls, source.actuator_gainprm[m, 0], *bias, *forces))

    def _limit(self, j: int) -> Limit:
        source, (low, high) = self.source, self.source.jnt_range[j]
        return Limit(
            self.link_of[source.jnt_bodyid[j]],
            source.jnt_qposadr[j],
            source.jnt_dofadr[j],
            low,
            high,
            limit_softness(source, j),
        )

    def _friction(self, dof: int) -> Friction:
        source = self.source
        softness = read_softness(source, 0, source.dof_solref[dof], source.dof_solimp[dof], source.dof_invweight0[dof])
        weight = softness.mass * softness.first_impedance / (1 - softness.first_impedance)
        return Friction(
            self.link_of[source.dof_bodyid[dof]], dof, source.dof_frictionloss[dof], weight, softness.damping
        )

    def _floor(self, on_floor: list[Touch]) -> tuple[list[Patch], list[FloorPoint]]:
        groups, patches, points = defaultdict[Any, list[FloorPoint]](list), [], list[FloorPoint]()
        for touch in on_floor:
            groups[touch.first, self.link_of[self.source.geom_bodyid[touch.second]]] += self._floor_points(touch)
        for (plane, link), own in groups.items():
            reach = max(math.hypot(*spot.centre) + spot.radius + spot.surface.softness.margin for spot in own) + _SPARE
            height = np.dot(own[0].normal, self.rest.geom_xpos[plane])
            patches.append(Patch(link, own[0].normal, height, reach, len(points), len(points) + len(own)))
            points += own
        return patches, points

    def _floor_points(self, touch: Touch) -> Iterator[FloorPoint]:
        source, (plane, geom, friction, _) = self.source, touch
        (fixed, body), size, kind = source.geom_bodyid[[plane, geom]], source.geom_size[geom], source.geom_type[geom]
        require(kind in (_SPHERE, _CAPSULE, _BOX), "contacts of shapes other than spheres, capsules and boxes")
        link, normal, turn = (
            self.link_of[body],
            self.rest.geom_xmat[plane, 2::3],
            self.rest.geom_xmat[geom].reshape(3, 3),
        )
        frame, surface = self.frames[link], Surface(fixed, body, *friction, touch.as_pyramid())
        offsets: Any = {
            _SPHERE: [(0, 0, 0)],
            _CAPSULE: [(0, 0, size[1]), (0, 0, -size[1])],
            _BOX: size * list(itertools.product((-1, 1), repeat=3)),
        }[kind]
        for offset in offsets @ turn.T:
            centre, guide = frame.point(self.rest.geom_xpos[geom] + offset), turn[:, 2] if kind == _CAPSULE else offset
            on_plane, radius = (Vec(*normal), Vec(*_tangent(normal))), size[0] * (kind != _BOX)
            yield FloorPoint(link, centre, radius, *on_plane, kind == _BOX, frame.direction(guide), surface)

    def _capsule(self, geom: int) -> Capsule:
        source, link = self.source, self.link_of[self.source.geom_bodyid[geom]]
        require(
            source.geom_type[geom] in (_SPHERE, _CAPSULE), "contacts between shapes other than spheres and capsules"
        )
        frame, (radius, half_length, _) = self.frames[link], source.geom_size[geom]
        centre, axis = frame.point(self.rest.geom_xpos[geom]), frame.direction(self.rest.geom_xmat[geom, 2::3])
        return Capsule(link, centre, axis, half_length * (source.geom_type[geom] == _CAPSULE), radius)

    def _pair(self, touch: Touch, geoms: list[int], capsules: list[Capsule]) -> tuple[Pair, Meeting]:
        numbers, bodies = (geoms.index(touch.first), geoms.index(touch.second)), self.source.geom_bodyid
        first, second = (capsules[number] for number in numbers)
        gap, lengths = first.radius + second.radius + touch.softness.margin, first.half_length * second.half_length
        pair = Pair(*numbers, (gap + _SPARE + first.half_length + second.half_length) ** 2, (gap + _SPARE) ** 2)
        surface = Surface(bodies[touch.first], bodies[touch.second], *touch.friction, touch.softness)
        edges = PYRAMID_EDGES if any(touch.friction) else 1
        return pair, Meeting(gap**2, _PARALLEL_BELOW * (lengths > 0), edges, surface)
