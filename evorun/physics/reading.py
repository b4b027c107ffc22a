"""What both engines read from MuJoCo's model in the same way: what can touch, and how softly."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np

from evorun.physics.features import require
from evorun.physics.softness import Softness, read_softness

_MIN_FRICTION = 1e-5  # MuJoCo's own


class Touch(NamedTuple):
    """Two geoms that can touch. A plane comes first."""

    first: int
    second: int
    friction: tuple[float, float]  # along the two tangents; zeros if there is none
    softness: Softness  # of one edge of the friction pyramid, or of the only row

    def as_pyramid(self) -> Softness:
        """Without friction the four edges fall together, and each has a quarter of the weight."""
        return self.softness if any(self.friction) else self.softness._replace(mass=self.softness.mass / 4)


def touches(source: Any) -> Iterator[Touch]:
    listed = np.column_stack([source.pair_geom1, source.pair_geom2]).tolist()
    for geoms in map(list, itertools.combinations(range(source.ngeom), 2)):
        if geoms not in listed and geoms[::-1] not in listed and _pass_the_filters(source, geoms):
            margin, priority = source.geom_margin[geoms].sum(), source.geom_priority[geoms]
            deciding = np.compress(priority == priority.max(), geoms)
            require(source.geom_solref[deciding] > 0, "a solref that is not a time and a damping ratio")
            solref, solimp = source.geom_solref[deciding].mean(axis=0), source.geom_solimp[deciding].mean(axis=0)
            condim, friction = source.geom_condim[deciding].max(), source.geom_friction[deciding, 0].max()
            yield _touch(source, geoms, condim, [friction] * 2, (margin, solref, solimp))
    for p, geoms in enumerate(listed):
        yielding = (source.pair_margin[p], source.pair_solref[p], source.pair_solimp[p])
        yield _touch(source, geoms, source.pair_dim[p], source.pair_friction[p, :2], yielding)


def _pass_the_filters(source: Any, geoms: list[int]) -> bool:
    """The type and affinity masks, a welded group of bodies and its parent's, and `exclude`."""
    bodies = source.geom_bodyid[geoms]
    first, second = sorted(source.body_weldid[bodies])
    related = first == second or 0 != first == source.body_weldid[source.body_parentid[second]]
    matched = (source.geom_contype[geoms] & source.geom_conaffinity[geoms[::-1]]).any()
    return bool(matched and not related and (bodies[0] << 16) + bodies[1] not in source.exclude_signature)


def _touch(source: Any, geoms: list[int], condim: int, friction: Any, yielding: tuple[float, Any, Any]) -> Touch:
    require(condim <= 3, "torsional or rolling friction")
    along, across = np.maximum(friction, _MIN_FRICTION) * (condim == 3)
    inverse_mass = source.body_invweight0[source.geom_bodyid[geoms], 0].sum()
    softness = read_softness(source, *yielding, inverse_mass * ((1 + along**2) * 2 * along**2 or 1))
    first, second = sorted(geoms, key=lambda geom: source.geom_type[geom] != mujoco.mjtGeom.mjGEOM_PLANE)
    return Touch(first, second, (along, across), softness)


def limit_softness(source: Any, joint: int) -> Softness:
    (low, high), margin = source.jnt_range[joint], source.jnt_margin[joint]
    require(high - low > 2 * margin, "a joint that is at both of its limits at once")
    inverse_mass = source.dof_invweight0[source.jnt_dofadr[joint]]
    return read_softness(source, margin, source.jnt_solref[joint], source.jnt_solimp[joint], inverse_mass)
