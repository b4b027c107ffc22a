"""A planar robot's constants.

Degrees of freedom 0 and 1 slide the root along x and y, where y points away from the floor. Body b
turns on the hinge `SLIDES + b`, and parents come before their children. Vectors on a body are from
its hinge, in the rest pose.
"""

from typing import NamedTuple

from evorun.compiler.lanes import Table
from evorun.physics.planar.vectors import Vec
from evorun.physics.scales import Scales
from evorun.physics.softness import Softness

SLIDES = 2


class Body(NamedTuple):
    parent: int
    hinge: Vec  # on the parent
    sign: float  # +1 if a growing joint angle turns it from x toward y
    rest_angle: float
    centre: Vec
    mass: float
    moment: float


class Joint(NamedTuple):
    armature: float
    damping: float
    stiffness: float
    spring_rest: float
    couplings: int  # a bit for each joint, up to this one, that it shares a matrix entry with


class Motor(NamedTuple):
    joint: int
    gear: float
    low: float
    high: float


class Limit(NamedTuple):
    joint: int
    low: float
    high: float
    softness: Softness


class FloorSphere(NamedTuple):
    """One end of a capsule that can touch the floor."""

    body: int
    centre: Vec
    radius: float
    friction: float
    softness: Softness


class Capsule(NamedTuple):
    body: int
    centre: Vec
    axis: Vec
    half_length: float
    radius: float


class CapsulePair(NamedTuple):
    first: Capsule
    second: Capsule
    softness: Softness


class Drag(NamedTuple):
    """A body's resistance in a fluid: linear (viscous) and quadratic coefficients."""

    body: int
    axis: Vec
    viscous: float
    viscous_spin: float
    along: float
    across: float
    spin: float


class Model(NamedTuple):
    bodies: Table[Body]
    joints: Table[Joint]
    motors: Table[Motor]
    limits: Table[Limit]
    floor_spheres: Table[FloorSphere]
    capsule_pairs: Table[CapsulePair]
    drags: Table[Drag]
    gravity: Vec
    root_height: float  # of the root's hinge above the floor, when the y slide reads zero
    timestep: float
    rk4: bool
    scales: Scales = Scales()  # `simulate` puts in those of its lanes
