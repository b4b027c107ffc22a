"""A robot's numbers.

A link is a body with joints, and the bodies welded to it. Link 0 is the world, and parents come before children.
A link's frame is its last joint's, and vectors on it are in that frame. Degrees of freedom keep MuJoCo's numbers.
Joints and pivots are in order of depth: limbs then take turns, and a step seldom waits for the one before it.
"""

from typing import NamedTuple

from evorun.compiler.data import Data
from evorun.physics.scales import Scales
from evorun.physics.softness import Softness
from evorun.physics.spatial.vectors import Matrix, Quaternion, Vec

FREE, BALL, SLIDE, HINGE = range(4)  # as MuJoCo numbers them
PYRAMID_EDGES = 4


class Mass(NamedTuple):
    """Its moment is `middle_moment`·1 + most·mostᵀ − least·leastᵀ. A limb that is round needs no `most`."""

    mass: float
    centre: Vec
    middle_moment: float
    least: Vec
    most: Vec
    is_round: int


class Link(NamedTuple):
    parent: int
    root: int  # the first link of its tree
    mass: Mass


class Joint(NamedTuple):
    """It slides along its frame's z axis, or turns about it. A free one has no armature and no forces."""

    kind: int
    link: int
    before: int  # the link's parent for its first joint, and else the link itself
    coordinate: int
    dof: int
    rest: float
    moves_origin: int
    anchor: Vec  # in the frame before it
    turn: Matrix


class Pivot(NamedTuple):
    """A degree of freedom, or the first of a free joint's six."""

    link: int
    before: int
    dof: int


class Dof(NamedTuple):
    armature: float
    damping: float
    coordinate: int  # for its spring
    stiffness: float
    spring_rest: float
    least_drive: float  # of all its motors together
    most_drive: float


class Ball(NamedTuple):
    """A joint whose position is a quaternion: a ball, or the turning half of a free joint."""

    link: int
    coordinate: int
    dof: int
    stiffness: float
    spring_undone: Quaternion
    is_limited: int
    max_angle: float
    softness: Softness


class Scalar(NamedTuple):
    """A position that is the integral of one speed."""

    coordinate: int
    dof: int


class Motor(NamedTuple):
    """Its force is gain·control + bias + position_gain·position + speed_gain·speed. On a ball, one for each axis."""

    control: int
    coordinate: int
    dof: int
    gear: float
    least_control: float
    most_control: float
    gain: float
    bias: float
    position_gain: float
    speed_gain: float
    least_force: float
    most_force: float


class Limit(NamedTuple):
    link: int
    coordinate: int
    dof: int
    low: float
    high: float
    softness: Softness


class Friction(NamedTuple):
    link: int
    dof: int
    most_force: float
    weight: float
    damping: float


class Surface(NamedTuple):
    """Two bodies' contact."""

    first_body: int
    second_body: int
    friction_along: float
    friction_across: float
    softness: Softness


class FloorPoint(NamedTuple):
    """A sphere, a capsule's end or a box's corner, and a plane that it can touch."""

    link: int
    centre: Vec
    radius: float
    normal: Vec
    plane_tangent: Vec
    is_corner: int
    guide: Vec  # a capsule's axis, which friction follows; or from a box's centre, above which no corner touches
    surface: Surface


class Patch(NamedTuple):
    """One link's floor points for one plane."""

    link: int
    normal: Vec
    plane_height: float
    reach: float  # the link touches nowhere if its frame is higher
    first_point: int
    end_point: int


class Capsule(NamedTuple):
    """A sphere is one of no length."""

    link: int
    centre: Vec
    axis: Vec
    half_length: float
    radius: float


class Pair(NamedTuple):
    """For a quick test of two capsules. Distances are squared, and a little generous."""

    first: int
    second: int
    reach: float  # the greatest between their centres in a contact
    gap: float  # that between their axes


class Meeting(NamedTuple):
    """The rest of a pair."""

    squared_gap: float
    parallel_below: float  # the squared sine of their angle
    edges: int
    surface: Surface


class Body(NamedTuple):
    """One of MuJoCo's, for the readings."""

    link: int
    top: int  # the ancestor that is the world's child; readings are about the centre of mass of all below it
    share_of_top: float
    share_of_all: float
    mass: Mass


class Marker(NamedTuple):
    link: int
    point: Vec


class Options(NamedTuple):
    timestep: float
    gravity: Vec
    integrator: int
    has_servos: int


class Layout(NamedTuple):
    """Where a state, which begins with `qpos`, has the rest. Each name is that of MuJoCo's array, if there is one."""

    qvel: int
    cinert: int
    cvel: int
    qfrc_actuator: int
    qfrc_constraint: int
    cfrc_ext: int
    centre_of_mass: int
    markers: int
    end: int


class Model(NamedTuple):
    options: Data[Options]
    layout: Data[Layout]  # its room is for `qpos`
    links: Data[Link]
    joints: Data[Joint]
    pivots: Data[Pivot]
    free_joints: Data[Pivot]
    dofs: Data[Dof]
    scalars: Data[Scalar]
    balls: Data[Ball]
    motors: Data[Motor]
    limits: Data[Limit]
    frictions: Data[Friction]
    patches: Data[Patch]
    floor_points: Data[FloorPoint]
    capsules: Data[Capsule]
    pairs: Data[Pair]  # its room is for every row that pairs and balls can make at once
    meetings: Data[Meeting]
    bodies: Data[Body]
    markers: Data[Marker]
    scales: Scales = Scales()  # `simulate` puts in those of its lanes
