"""MuJoCo's soft constraints: how hard a row pushes at a depth."""

from typing import Any, NamedTuple

import numpy as np

from evorun.compiler.lanes import Lanes, inlined, where
from evorun.compiler.maths import minimum
from evorun.physics.features import require

_IMPEDANCE_RANGE = (1e-4, 0.9999)  # MuJoCo's own


class Softness(NamedTuple):
    """How a constraint yields: MuJoCo's `solref` as a stiffness and a damping, and its `solimp`."""

    margin: float
    stiffness: float
    damping: float
    first_impedance: float
    added_impedance: float
    inverse_width: float
    midpoint: float
    rise_gain: float
    rest_gain: float
    power: int
    mass: float  # that the constraint is estimated to move


def read_softness(source: Any, margin: float, solref: Any, solimp: Any, inverse_mass: float) -> Softness:
    first, full, midpoint = np.clip(solimp[[0, 1, 3]], *_IMPEDANCE_RANGE)
    width, power = solimp[2], max(1.0, solimp[4])
    require(power in (1, 2, 3, 4, 5, 6) and width > 1e-15, "a solimp with no width, or an odd power")
    require(solref > 0, "a solref that is not a time and a damping ratio")
    require(inverse_mass > 1e-12, "contacts between bodies whose centres of mass cannot move")
    time, damping_ratio = max(solref[0], 2 * source.opt.timestep), solref[1]
    stiffness, damping = 1 / (full * time * damping_ratio) ** 2, 2 / (full * time)
    curve = (1 / width, midpoint, 1 / midpoint, 1 / (1 - midpoint), int(power))
    return Softness(margin, stiffness, damping, first, full - first, *curve, 1 / inverse_mass)


@inlined
def impedance(softness: Softness, depth: Lanes) -> Lanes:
    """It starts at `first_impedance` at the surface, and rises on an S-curve until a depth of one width."""
    x = minimum(depth * softness.inverse_width, 1.0)
    rise, rest = x, 1.0 - x
    for _ in range(softness.power - 1):
        rise *= x * softness.rise_gain
        rest *= (1.0 - x) * softness.rest_gain
    share = where(x <= softness.midpoint, rise, 1.0 - rest)
    return softness.first_impedance + share * softness.added_impedance


@inlined
def spring(softness: Softness, distance: Lanes) -> tuple[Lanes, Lanes]:
    """A row's weight, and its target when at rest."""
    depth = softness.margin - distance
    strength = impedance(softness, abs(depth))
    weight = softness.mass * strength / (1.0 - strength)
    return where(depth > 0.0, weight, 0.0), softness.stiffness * strength * depth
