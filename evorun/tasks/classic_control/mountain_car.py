"""MountainCar (Moore 1990), with three pushes or a continuous one. The state is position and speed."""

from typing import Any, NamedTuple

from evorun.compiler.lanes import Lanes, Mask, Slots, inlined, where
from evorun.compiler.maths import clip, sin_cos
from evorun.tasks.task import Outcome, Start, Task

KEYWORDS = {"goal_velocity"}
GRAVITY = 0.0025


class Valley(NamedTuple):
    power: float
    max_speed: float
    min_position: float
    max_position: float
    goal_position: float
    goal_velocity: float


@inlined
def observe(_: Valley, state: Slots[Lanes], observation: Slots[Lanes]) -> None:
    observation[0], observation[1] = state[0], state[1]


@inlined
def _drive(valley: Valley, state: Slots[Lanes], push: Lanes) -> Mask:
    """Move the car, and tell whether it has reached the goal."""
    _, slope = sin_cos(3.0 * state[0])
    speed = clip(state[1] + push * valley.power - GRAVITY * slope, -valley.max_speed, valley.max_speed)
    position = clip(state[0] + speed, valley.min_position, valley.max_position)
    state[0] = position
    state[1] = where((position <= valley.min_position) & (speed < 0.0), 0.0, speed)
    return (position >= valley.goal_position) & (state[1] >= valley.goal_velocity)


@inlined
def discrete_step(valley: Valley, state: Slots[Lanes], action: Slots[Lanes]) -> Outcome:
    return Outcome(-1.0, _drive(valley, state, action[0] - 1.0), 0.0)


@inlined
def continuous_step(valley: Valley, state: Slots[Lanes], action: Slots[Lanes]) -> Outcome:
    reached = _drive(valley, state, action[0])
    effort = 0.1 * action[0] * action[0]
    return Outcome(where(reached, 100.0 - effort, -effort), reached, 0.0)


def task(env: Any) -> Task:
    continuous = hasattr(env, "power")
    valley = Valley(
        power=env.power if continuous else env.force,
        max_speed=env.max_speed,
        min_position=env.min_position,
        max_position=env.max_position,
        goal_position=env.goal_position,
        goal_velocity=float(env.goal_velocity),
    )
    step = continuous_step if continuous else discrete_step
    return Task(valley, observe, step, start=(Start(-0.6, -0.4), Start(0.0, 0.0)))
