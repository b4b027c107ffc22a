"""MountainCar (Moore 1990), with three pushes. The state is position and speed."""

from typing import Any, NamedTuple

from evorun.compiler.lanes import Lanes, Mask, Slots, inlined, where
from evorun.compiler.maths import clip, sin_cos
from evorun.tasks.task import Outcome, Random, Task, between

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
def reset(_: Valley, state: Slots[Lanes], random: Random) -> None:
    state[0] = between(-0.6, -0.4, random.uniform[0])


@inlined
def observe(_: Valley, state: Slots[Lanes], observation: Slots[Lanes]) -> None:
    observation[0], observation[1] = state[0], state[1]


@inlined
def drive(valley: Valley, state: Slots[Lanes], push: Lanes) -> Mask:
    """Move the car, and tell whether it has reached the goal."""
    _, slope = sin_cos(3.0 * state[0])
    speed = clip(state[1] + push * valley.power - GRAVITY * slope, -valley.max_speed, valley.max_speed)
    position = clip(state[0] + speed, valley.min_position, valley.max_position)
    state[0] = position
    state[1] = where((position <= valley.min_position) & (speed < 0.0), 0.0, speed)
    return (position >= valley.goal_position) & (state[1] >= valley.goal_velocity)


@inlined
def step(valley: Valley, state: Slots[Lanes], action: Slots[Lanes], _measures: Slots[Lanes]) -> Outcome:
    return Outcome(-1.0, drive(valley, state, action[0] - 1.0))


def valley_of(env: Any, power: float) -> Valley:
    goal = env.goal_position, float(env.goal_velocity)
    return Valley(power, env.max_speed, env.min_position, env.max_position, *goal)


def task(env: Any) -> Task:
    return Task(valley_of(env, env.force), reset, observe, step, 2, env.observation_space, env.action_space)
