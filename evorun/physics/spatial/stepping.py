"""A whole step."""

from evorun.compiler.data import room
from evorun.compiler.lanes import Lanes, Slots, compiled_apart, convert, inlined, local, local_matrix, rolled, where
from evorun.physics.integrators import RK4, RK4_STAGES
from evorun.physics.scales import Scales
from evorun.physics.spatial.articulated import Factors
from evorun.physics.spatial.bridges import Bridges, ball_limits, no_bridge
from evorun.physics.spatial.collisions import limb_contacts
from evorun.physics.spatial.constraints import (
    Floor,
    FloorContact,
    LimitRow,
    Limits,
    Pyramid,
    floor_contacts,
    joint_limits,
)
from evorun.physics.spatial.forces import Drive, Loads, joint_forces, link_loads, run_motors
from evorun.physics.spatial.inertia import ENTRIES, Loose, isotropic
from evorun.physics.spatial.integration import Trial, begin_step, euler_step, rk4_stage
from evorun.physics.spatial.kinematics import Frame, Pose, move_links, place_links
from evorun.physics.spatial.model import PYRAMID_EDGES, Model
from evorun.physics.spatial.readings import take_readings
from evorun.physics.spatial.solver import Constraints, Frictions, Solution, solve_constraints
from evorun.physics.spatial.vectors import Matrix, zero_spatial, zero_vec


def stack_floats(model: Model) -> int:
    """About how many numbers `simulate` keeps for a lane, if its tables have no spare room."""
    links, dofs, shapes = len(model.links), len(model.dofs), len(model.floor_points) + len(model.capsules)
    return 91 * links + (55 + dofs) * dofs + 23 * shapes + 19 * model.pairs.needs + 20 * len(model.bodies)


@compiled_apart
def simulate(unscaled: Model, scales: Scales, state: Slots[Lanes], control: Slots[Lanes], steps: int) -> None:
    """As `mj_step` with `nstep=steps`, or as `mj_forward` if that is 0. The state is as `Layout` has it."""
    model = Model(*unscaled[:-1], scales)
    links, dofs, limits, points = room(model.links), room(model.dofs), room(model.limits), room(model.floor_points)
    number, vec, spatial = state[0], zero_vec(state[0]), zero_spatial(state[0])
    moment, frame = isotropic(number), Frame(vec, Matrix(vec, vec, vec))
    pose = Pose(local(vec, links), local(frame, links), local(spatial, dofs), local(spatial, links))
    drive = Drive(local(number, dofs), local(number, dofs))
    loads = Loads(local(spatial, links), local(number, dofs))
    factors = Factors(
        local(False, links),
        local_matrix(number, links, ENTRIES),
        local(Loose(moment, frame.turn, moment), links),
        local(number, dofs),
        local(number, dofs),
        local(spatial, dofs),
    )
    solution = Solution(local(number, dofs), local(spatial, links))
    trial = Trial(
        local(number, room(model.layout)),
        local(number, dofs),
        local(vec, room(model.balls)),
        local(number, dofs),
        local(number, dofs),
    )
    constraints = Constraints(
        Limits(
            local(0, 1),
            local(0, limits),
            local(LimitRow(number, number, number), limits),
            local(number, limits),
            local(number, limits),
        ),
        Frictions(local(number, room(model.frictions)), local(number, room(model.frictions))),
        Floor(
            local(0, 1),
            local(0, points),
            local(FloorContact(vec, Pyramid(vec, vec, vec), number), points),
            local_matrix(number, points, PYRAMID_EDGES),
            local_matrix(number, points, PYRAMID_EDGES),
            local(number, points),
        ),
        Bridges(
            local(0, 2), local(number, 1), local(no_bridge(number), room(model.pairs)), local(number, room(model.pairs))
        ),
    )

    _first_guesses(model, state, constraints)
    is_rk4, solves = steps > 0 and model.options[0].integrator == RK4, 0
    for _ in range(max(steps, 1)):
        begin_step(model, state, trial)
        for stage in range(rolled(len(RK4_STAGES) if is_rk4 else 1)):
            if solves == 0 or model.options[0].has_servos:
                run_motors(model, trial.position, trial.velocity, control, drive)
            _find_forces(model, trial.position, trial.velocity, drive, pose, loads, factors, constraints, solves)
            solves += 1
            solve_constraints(model, pose, loads, constraints, factors, solution)
            if is_rk4:
                rk4_stage(model, stage, solution.acceleration, state, trial)
            elif steps:
                euler_step(model, pose, drive, factors, solution.acceleration, state)
    take_readings(model, pose, drive, constraints, solution, state)


@inlined
def _first_guesses(model: Model, state: Slots[Lanes], constraints: Constraints) -> None:
    """A joint that moves slides. Rows get theirs when they first touch."""
    limits, frictions, floor, bridges = constraints
    for i in range(len(model.limits)):
        limits.last_touched[i] = -2.0
    for i in range(len(model.frictions)):
        speed = state[model.layout[0].qvel + model.frictions[i].dof]
        frictions.guesses[i] = where(speed < 0.0, convert(speed, 1.0), -1.0)
    for i in range(len(model.floor_points)):
        floor.last_touched[i] = -2.0
    bridges.used[1] = 0


@inlined
def _find_forces(
    model: Model,
    position: Slots[Lanes],
    velocity: Slots[Lanes],
    drive: Drive,
    pose: Pose,
    loads: Loads,
    factors: Factors,
    constraints: Constraints,
    solves: int,
) -> None:
    now = convert(position[0], solves)
    (limits, frictions, floor, bridges), coasting = constraints, local(pose.motions[0], room(model.links))
    place_links(model, position, pose)
    move_links(model, velocity, pose, coasting)
    link_loads(model, pose, coasting, loads, factors.inertias)
    joint_forces(model, position, velocity, drive, loads.forces)

    joint_limits(model, position, velocity, limits, now)
    for i in range(len(model.frictions)):
        frictions.targets[i] = -velocity[model.frictions[i].dof] * model.frictions[i].damping
    floor_contacts(model, pose, floor, now)
    bridges.used[0], bridges.counts[0] = 0, 0.0
    ball_limits(model, position, velocity, pose, bridges)
    limb_contacts(model, pose, bridges)
