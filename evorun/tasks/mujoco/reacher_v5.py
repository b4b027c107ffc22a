"""An arm of two joints, whose tip is to reach a target. The target's own two slides come last."""

import math
from typing import Any

from evorun.compiler.lanes import Lanes, Slots, inlined, sqrt
from evorun.compiler.maths import sin_cos
from evorun.physics.features import require
from evorun.physics.spatial.reader import read_model
from evorun.physics.spatial.vectors import Vec, dot, minus, vec_at
from evorun.tasks.mujoco import COMMON_KEYWORDS, robot
from evorun.tasks.mujoco.robot import Robot, advance, effort, plain, robot_task
from evorun.tasks.mujoco.settings import (
    CONTROL_WEIGHT,
    DISTANCE_WEIGHT,
    setting,
)
from evorun.tasks.task import Outcome, Random, Task

KEYWORDS = {*COMMON_KEYWORDS, "reward_dist_weight", "reward_control_weight"}
_TARGETS_RADIUS = 0.2


@inlined
def reset(arm: Robot, state: Slots[Lanes], random: Random) -> None:
    robot.reset(arm, state, random)
    radius, (sine, cosine) = _TARGETS_RADIUS * sqrt(random.uniform[2]), sin_cos(2 * math.pi * random.uniform[3])
    state[2], state[3] = radius * cosine, radius * sine
    state[6] = state[7] = 0.0


@inlined
def _miss(arm: Robot, state: Slots[Lanes]) -> Vec:
    markers = arm.model.layout[0].markers
    return minus(vec_at(state, markers), vec_at(state, markers + 3))


@inlined
def observe(arm: Robot, state: Slots[Lanes], observation: Slots[Lanes]) -> None:
    robot.observe(arm, state, observation)
    for joint in range(2):
        observation[joint + 2], observation[joint] = sin_cos(state[joint])
    observation[8], observation[9], _ = _miss(arm, state)


@inlined
def step(arm: Robot, state: Slots[Lanes], action: Slots[Lanes], _measures: Slots[Lanes]) -> Outcome:
    reward = advance(arm, state, action)
    miss = _miss(arm, state)
    reward -= setting(arm.settings, state, DISTANCE_WEIGHT) * sqrt(dot(miss, miss))
    return Outcome(reward - setting(arm.settings, state, CONTROL_WEIGHT) * effort(action), False)


def task(env: Any) -> Task:
    require(env.model.nq == env.model.nv == 4, "a model without four joints")
    model = read_model(env.model, marked_bodies=[env.data.body(name).id for name in ("fingertip", "target")])
    tip = model.layout[0].markers
    seen = [*plain(0, 2), *plain(0, 6), *plain(tip, tip + 2)]
    return robot_task(env, model, seen, step, noise=(0.1, 0.005))._replace(reset=reset, observe=observe)
