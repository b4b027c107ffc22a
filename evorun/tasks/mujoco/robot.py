"""What the tasks on the spatial engine share. The state is the engine's, and then whether it has its readings yet."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from evorun.compiler.data import Data, Number, data_of
from evorun.compiler.lanes import Lanes, Slots, any_lane, convert, inlined, local, where
from evorun.compiler.maths import clip
from evorun.physics.features import require
from evorun.physics.integrators import RK4
from evorun.physics.spatial.model import Model
from evorun.physics.spatial.stepping import simulate, stack_floats
from evorun.tasks.mujoco import BLOWN_UP
from evorun.tasks.mujoco.settings import (
    RESET_NOISE,
    Settings,
    scales_of,
    setting,
    settings_of,
)
from evorun.tasks.task import Drawn, Outcome, Random, Task, between


class Routine(NamedTuple):
    frame_skip: int
    inverse_duration: float
    position_noise: float  # as a share of the setting
    speed_noise: float


class Coordinate(NamedTuple):
    rest: float


class Seen(NamedTuple):
    """One number of the observation."""

    at: int
    low: float = -math.inf
    high: float = math.inf


class Robot(NamedTuple):
    model: Model
    settings: Settings
    routine: Data[Routine]
    coordinates: Data[Coordinate]
    seen: Data[Seen]
    rules: Data[Any]  # the task's own record, if it has one


@inlined
def reset(robot: Robot, state: Slots[Lanes], random: Random) -> None:
    routine, speeds = robot.routine[0], len(robot.coordinates)
    scale = setting(robot.settings, state, RESET_NOISE)
    for i in range(speeds):
        rest, noise = robot.coordinates[i].rest, scale * routine.position_noise
        state[i] = between(rest - noise, rest + noise, random.uniform[i])
    for dof in range(len(robot.model.dofs)):
        noise, uniform = scale * routine.speed_noise, random.uniform[speeds + dof]
        state[speeds + dof] = noise * random.normal[dof] if len(random.normal) else between(-noise, noise, uniform)


@inlined
def complete(robot: Robot, state: Slots[Lanes]) -> None:
    """Take a new episode's first readings. `reset` cannot: it has one lane, and would need an engine of its own."""
    layout = robot.model.layout[0]
    last = layout.end
    is_new = state[last] == 0.0
    if any_lane(is_new):
        read, no_control = local(state[0], len(state)), local(state[0], len(state))
        for i in range(last):
            read[i], no_control[i] = state[i], 0.0
        simulate(robot.model, scales_of(robot.settings, state), read, no_control, 0)
        for i in range(last):
            is_force = layout.cfrc_ext <= i < layout.centre_of_mass  # which Gymnasium finds only after a step
            state[i] = where(is_new, 0.0 if is_force else read[i], state[i])
        state[last] = 1.0


@inlined
def observe(robot: Robot, state: Slots[Lanes], observation: Slots[Lanes]) -> None:
    complete(robot, state)
    for i in range(len(robot.seen)):
        at, low, high = robot.seen[i]
        observation[i] = clip(state[at], low, high)


@inlined
def advance(robot: Robot, state: Slots[Lanes], action: Slots[Lanes]) -> Lanes:
    simulate(robot.model, scales_of(robot.settings, state), state, action, robot.routine[0].frame_skip)
    state[robot.model.layout[0].end] = 1.0
    return poison_of(robot.model, state)


@inlined
def poison_of(model: Model, state: Slots[Lanes]) -> Lanes:
    """Zero, or NaN if the robot has blown up, to be added to the reward."""
    poison = convert(state[0], 0.0)
    for i in range(model.layout[0].cinert):
        poison = where(abs(state[i]) <= BLOWN_UP, poison, math.nan)
    return poison


@inlined
def advance_along(robot: Robot, state: Slots[Lanes], action: Slots[Lanes], at: int) -> Lanes:
    """Returns how fast that reading has grown, or NaN if the robot has blown up."""
    complete(robot, state)
    before = state[at]
    poison = advance(robot, state, action)
    return poison + (state[at] - before) * robot.routine[0].inverse_duration


@inlined
def effort(action: Slots[Lanes]) -> Lanes:
    total = convert(action[0], 0.0)
    for m in range(len(action)):
        total += action[m] * action[m]
    return total


@inlined
def squared_contact_forces(robot: Robot, state: Slots[Lanes], low: Lanes, high: Lanes) -> Lanes:
    total, layout = convert(state[0], 0.0), robot.model.layout[0]
    for i in range(layout.cfrc_ext, layout.centre_of_mass):
        force = clip(state[i], low, high)
        total += force * force
    return total


def plain(start: int, end: int) -> list[Seen]:
    return [Seen(at) for at in range(start, end)]


def step_cost(env: Any, model: Model) -> int:
    require(isinstance(env.frame_skip, int) and env.frame_skip >= 1, "this frame_skip")
    require(env.model.nu > 0, "a robot without motors")
    return 170 * len(model.dofs) * env.frame_skip * (4 if model.options[0].integrator == RK4 else 2)


def robot_task(
    env: Any,
    model: Model,
    seen: Iterable[Seen],
    step: Callable[..., Outcome],
    rules: Any = None,
    noise: tuple[float, float] = (1.0, 1.0),
    normal_speeds: bool = False,
) -> Task:
    """`noise` is that of the first positions and speeds, and `normal_speeds` whether the latter is Gaussian."""
    cost, positions, speeds = step_cost(env, model), env.model.nq, env.model.nv
    robot = Robot(
        model=model,
        settings=settings_of(env),
        routine=data_of(Routine, [Routine(env.frame_skip, 1 / env.dt, *noise)]),
        coordinates=data_of(Coordinate, map(Coordinate, env.init_qpos)),
        seen=data_of(Seen, seen),
        rules=data_of(type(rules), [rules]) if rules else data_of(Number, []),
    )
    require((len(robot.seen),) == env.observation_space.shape, "a model that does not fit this task's observation")
    return Task(
        *(robot, reset, observe, step, model.layout[0].end + 1, env.observation_space, env.action_space),
        measures=("reward_survive",),
        normals=speeds * normal_speeds,
        drawn=(Drawn(0, positions), Drawn(0, speeds, True) if normal_speeds else Drawn(positions, positions + speeds)),
        cost=cost,
        stack_floats=stack_floats(model),
    )
