"""Forward dynamics, and MuJoCo's two explicit integrators."""

from evorun.compiler.lanes import Lanes, Slots, inlined, local, local_matrix, rolled
from evorun.physics.integrators import RK4_STAGES
from evorun.physics.planar.constraints import (
    PYRAMID_EDGES,
    Constraints,
    Row,
    Rows,
    capsule_contacts,
    floor_contacts,
    joint_limits,
)
from evorun.physics.planar.equations import body_inertias, mass_matrix, solve
from evorun.physics.planar.forces import add_fluid_drag, gravity_and_spin, joint_forces
from evorun.physics.planar.kinematics import Frame, body_motions, place_bodies
from evorun.physics.planar.model import Model
from evorun.physics.planar.solver import pushing_weight, solve_constraints
from evorun.physics.planar.vectors import Inertia, Spatial, Vec
from evorun.physics.scales import Scales


@inlined
def simulate(
    unscaled: Model,
    scales: Scales,
    position: Slots[Lanes],
    velocity: Slots[Lanes],
    control: Slots[Lanes],
    steps: int,
    pressure: Slots[Lanes],
) -> None:
    """As `mj_step` with `nstep=steps`. `pressure` gets zero for each body that nothing pushed in the last solve."""
    model, like = Model(*unscaled[:-1], scales), position[0]
    row = Row(Spatial(like, like, like), like, like)
    limits, spheres, pairs = len(model.limits), len(model.floor_spheres), len(model.capsule_pairs)
    constraints = Constraints(
        Rows(local_matrix(row, limits, 1), local_matrix(like, limits, 1), local(False, limits)),
        Rows(
            local_matrix(row, spheres, PYRAMID_EDGES), local_matrix(like, spheres, PYRAMID_EDGES), local(False, spheres)
        ),
        Rows(local_matrix(row, pairs, 1), local_matrix(like, pairs, 1), local(False, pairs)),
    )
    _guess_all_push(constraints.limits, 1)
    _guess_all_push(constraints.floor, PYRAMID_EDGES)
    _guess_all_push(constraints.pairs, 1)
    for _ in range(rolled(steps)):
        if model.rk4:
            _rk4_step(model, position, velocity, control, constraints)
        else:
            _euler_step(model, position, velocity, control, constraints)
    _find_pressure(model, constraints, pressure)


@inlined
def _find_pressure(model: Model, constraints: Constraints, pressure: Slots[Lanes]) -> None:
    _, floor, pairs = constraints
    for b in range(len(model.bodies)):
        pressure[b] = 0.0
    for i in range(len(model.floor_spheres)):
        if floor.near[i]:
            for edge in range(PYRAMID_EDGES):
                pressure[model.floor_spheres[i].body] += pushing_weight(floor, i, edge)
    for i in range(len(model.capsule_pairs)):
        if pairs.near[i]:
            first, second, _softness = model.capsule_pairs[i]
            pressure[first.body] += pushing_weight(pairs, i, 0)
            pressure[second.body] += pushing_weight(pairs, i, 0)


@inlined
def _guess_all_push(kind: Rows, edges: int) -> None:
    for i in range(len(kind.near)):
        for edge in range(edges):
            kind.pushing[i, edge] = 1.0


@inlined
def forward_dynamics(
    model: Model,
    frames: Slots[Frame],
    position: Slots[Lanes],
    velocity: Slots[Lanes],
    control: Slots[Lanes],
    constraints: Constraints,
    acceleration: Slots[Lanes],
) -> None:
    """Fills `frames` and `acceleration`."""
    like = position[0]
    motions = local(Spatial(like, like, like), len(model.bodies))
    wrenches, forces = local(motions[0], len(model.bodies)), local(like, len(model.joints))
    place_bodies(model, position, frames)
    body_motions(model, frames, velocity, motions)

    joint_forces(model, position, velocity, control, forces)
    gravity_and_spin(model, frames, motions, wrenches)
    add_fluid_drag(model, frames, motions, wrenches)

    joint_limits(model, position, velocity, constraints.limits)
    floor_contacts(model, frames, motions, model.root_height + position[1], constraints.floor)
    capsule_contacts(model, frames, motions, constraints.pairs)
    solve_constraints(model, frames, wrenches, forces, constraints, acceleration)


@inlined
def _rk4_step(
    model: Model, position: Slots[Lanes], velocity: Slots[Lanes], control: Slots[Lanes], constraints: Constraints
) -> None:
    like, size = position[0], len(model.joints)
    frames, acceleration = local(Frame(Vec(like, like), Vec(like, like)), len(model.bodies)), local(like, size)
    trial_position, trial_velocity = local(like, size), local(like, size)
    mean_velocity, mean_acceleration = local(like, size), local(like, size)
    for j in range(size):
        trial_position[j], trial_velocity[j] = position[j], velocity[j]
        mean_velocity[j] = mean_acceleration[j] = 0.0
    for stage in range(rolled(len(RK4_STAGES))):
        weight, advance = RK4_STAGES[stage]
        forward_dynamics(model, frames, trial_position, trial_velocity, control, constraints, acceleration)
        for j in range(size):
            mean_velocity[j] += weight * trial_velocity[j]
            mean_acceleration[j] += weight * acceleration[j]
            trial_position[j] = position[j] + advance * model.timestep * trial_velocity[j]
            trial_velocity[j] = velocity[j] + advance * model.timestep * acceleration[j]
    for j in range(size):
        position[j] += model.timestep * mean_velocity[j]
        velocity[j] += model.timestep * mean_acceleration[j]


@inlined
def _euler_step(
    model: Model, position: Slots[Lanes], velocity: Slots[Lanes], control: Slots[Lanes], constraints: Constraints
) -> None:
    """Semi-implicit, and implicit in the damping B: (M + hB)·a' = M·a, so a' = a − (M + hB)⁻¹·hB·a."""
    like, size = position[0], len(model.joints)
    frames, acceleration = local(Frame(Vec(like, like), Vec(like, like)), len(model.bodies)), local(like, size)
    forward_dynamics(model, frames, position, velocity, control, constraints, acceleration)

    inertias = local(Inertia(like, like, like, like, like, like), len(model.bodies))
    matrix, correction = local_matrix(like, size, size), local(like, size)
    body_inertias(model, frames, inertias)
    mass_matrix(model, frames, inertias, matrix)
    for j in range(size):
        matrix[j, j] += model.timestep * model.joints[j].damping
        correction[j] = model.timestep * model.joints[j].damping * acceleration[j]
    solve(model, matrix, correction)
    for j in range(size):
        velocity[j] += model.timestep * (acceleration[j] - correction[j])
        position[j] += model.timestep * velocity[j]
