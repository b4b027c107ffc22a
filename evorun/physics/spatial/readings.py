"""What tasks read besides positions and velocities. As in MuJoCo, it is from the last solve, not from the new state."""

from evorun.compiler.data import room
from evorun.compiler.lanes import Lanes, Slots, convert, inlined, local
from evorun.compiler.maths import clip, maximum
from evorun.physics.spatial.bridges import wrench_on_link, wrench_where
from evorun.physics.spatial.constraints import edge_of
from evorun.physics.spatial.forces import Drive, central_moment
from evorun.physics.spatial.inertia import rigid_inertia
from evorun.physics.spatial.kinematics import Pose, origin_of, point_on
from evorun.physics.spatial.model import PYRAMID_EDGES, Model
from evorun.physics.spatial.solver import Constraints, Solution, bridge_pull, floor_pull, limit_pull, sticking_force
from evorun.physics.spatial.vectors import (
    Spatial,
    minus,
    moved,
    opposite,
    plus,
    plus_cross,
    plus_force_at,
    plus_multiple,
    power,
    put_spatial,
    put_vec,
    summed,
    times,
    transposed,
    velocity_at,
    zero_spatial,
    zero_vec,
)


@inlined
def take_readings(
    model: Model, pose: Pose, drive: Drive, constraints: Constraints, solution: Solution, state: Slots[Lanes]
) -> None:
    layout, nothing = model.layout[0], zero_spatial(state[0])
    on_links, on_bodies = local(nothing, room(model.links)), local(nothing, room(model.bodies))
    _contact_wrenches(model, pose, constraints, solution, on_links, on_bodies)
    _read_bodies(model, pose, on_bodies, state)
    _read_constraint_forces(model, pose, constraints, solution, on_links, state)
    for dof in range(len(model.dofs)):
        state[layout.qfrc_actuator + dof] = drive.forces[dof]
    for m in range(len(model.markers)):
        link, point = model.markers[m]
        put_vec(state, layout.markers + 3 * m, plus(origin_of(model, pose, link), point_on(pose.frames[link], point)))


@inlined
def _contact_wrenches(
    model: Model,
    pose: Pose,
    constraints: Constraints,
    solution: Solution,
    on_links: Slots[Spatial],
    on_bodies: Slots[Spatial],
) -> None:
    floor, bridges, like = constraints.floor, constraints.bridges, solution.acceleration[0]
    for n in range(len(model.links)):
        on_links[n] = zero_spatial(like)
    for b in range(len(model.bodies)):
        on_bodies[b] = zero_spatial(like)
    for k in range(floor.used[0]):
        contact, spot, force = floor.contacts[k], model.floor_points[floor.near[k]], zero_vec(like)
        for edge in range(PYRAMID_EDGES):
            force = moved(
                force, edge_of(contact.pyramid, edge), maximum(-floor_pull(model, floor, k, edge, solution), 0.0)
            )
        plane, body = spot.surface.first_body, spot.surface.second_body
        on_links[spot.link] = plus_force_at(on_links[spot.link], contact.point, force)
        on_bodies[body] = plus_force_at(on_bodies[body], contact.point, force)
        in_world = plus(origin_of(model, pose, spot.link), contact.point)
        on_bodies[plane] = plus_force_at(on_bodies[plane], in_world, opposite(force))
    for k in range(bridges.used[0]):
        bridge = bridges.rows[k]
        push = maximum(-bridge_pull(model, bridge, solution), 0.0)
        for n in range(1, len(model.links)):
            on_links[n] = plus_multiple(on_links[n], wrench_on_link(bridge, convert(like, n)), push)
        for b in range(1, len(model.bodies)):
            wrench = wrench_where(bridge, bridge.first.body == b, bridge.second.body == b)
            on_bodies[b] = plus_multiple(on_bodies[b], wrench, push)
    on_bodies[0] = zero_spatial(like)  # MuJoCo reports none for the world


@inlined
def _read_bodies(model: Model, pose: Pose, wrenches: Slots[Spatial], state: Slots[Lanes]) -> None:
    layout, whole = model.layout[0], zero_vec(state[0])
    centres, shifts, tops = (
        local(whole, room(model.bodies)),
        local(whole, room(model.bodies)),
        local(whole, room(model.bodies)),
    )
    for b in range(len(model.bodies)):
        body, tops[b] = model.bodies[b], zero_vec(state[0])
        origin, centres[b] = origin_of(model, pose, body.link), point_on(pose.frames[body.link], body.mass.centre)
        shifts[b] = minus(origin, origin_of(model, pose, model.bodies[body.top].link))
        tops[body.top] = moved(tops[body.top], plus(shifts[b], centres[b]), body.share_of_top)
        whole = moved(whole, plus(origin, centres[b]), body.share_of_all)
    put_vec(state, layout.centre_of_mass, whole)

    for b in range(len(model.bodies)):
        body = model.bodies[b]
        about, motion, (torque, force) = minus(tops[body.top], shifts[b]), pose.motions[body.link], wrenches[b]
        moment = central_moment(body.mass, model.scales.mass, pose.frames[body.link].turn)
        inertia, at = (
            rigid_inertia(body.mass.mass * model.scales.mass, minus(centres[b], about), moment),
            layout.cinert + 10 * b,
        )
        put_spatial(state, at, Spatial(inertia.moment.diagonal, inertia.moment.others))
        put_vec(state, at + 6, inertia.lever)
        state[at + 9] = inertia.mass
        put_spatial(state, layout.cvel + 6 * b, Spatial(motion.angular, velocity_at(motion, about)))
        put_spatial(state, layout.cfrc_ext + 6 * b, Spatial(plus_cross(torque, force, about), force))


@inlined
def _read_constraint_forces(
    model: Model,
    pose: Pose,
    constraints: Constraints,
    solution: Solution,
    wrenches: Slots[Spatial],
    state: Slots[Lanes],
) -> None:
    at, limits = model.layout[0].qfrc_constraint, constraints.limits
    for k in range(len(model.pivots) - 1, -1, -1):
        link, before, dof = model.pivots[k]
        state[at + dof] = power(pose.axes[dof], wrenches[link])
        if before != link:
            wrenches[before] = summed(wrenches[before], wrenches[link])
    for k in range(len(model.free_joints)):
        link, _, dof = model.free_joints[k]
        torque, force = wrenches[link]
        put_spatial(state, at + dof, Spatial(force, times(transposed(pose.frames[link].turn), torque)))
    for k in range(limits.used[0]):
        push = maximum(-limit_pull(model, limits, k, solution), 0.0)
        state[at + model.limits[limits.near[k]].dof] += limits.rows[k].sign * push
    for i in range(len(model.frictions)):
        friction = model.frictions[i]
        sticking = sticking_force(friction, constraints.frictions.targets[i], solution)
        state[at + friction.dof] += clip(sticking, -friction.most_force, friction.most_force)
