"""Two poles on a cart, whose tip is to stay high and central."""

from typing import Any

from evorun.compiler.lanes import Lanes, Slots, inlined, where
from evorun.compiler.maths import sin_cos
from evorun.physics.features import require
from evorun.physics.spatial.reader import read_model
from evorun.tasks.mujoco import COMMON_KEYWORDS, robot
from evorun.tasks.mujoco.robot import Robot, Seen, advance, plain, robot_task
from evorun.tasks.mujoco.settings import (
    HEALTHY_REWARD,
    setting,
)
from evorun.tasks.task import Outcome, Task

KEYWORDS = {*COMMON_KEYWORDS, "healthy_reward", "reset_noise_scale"}
_MOST_SEEN = 10.0


@inlined
def observe(cart: Robot, state: Slots[Lanes], observation: Slots[Lanes]) -> None:
    robot.observe(cart, state, observation)
    for pole in range(1, 3):
        observation[pole], observation[pole + 2] = sin_cos(state[pole])


@inlined
def step(cart: Robot, state: Slots[Lanes], action: Slots[Lanes], measures: Slots[Lanes]) -> Outcome:
    reward, tip = advance(cart, state, action), cart.model.layout[0].markers
    x, height = state[tip], state[tip + 2]
    reward -= 0.01 * x**2 + (height - 2.0) ** 2 + 1e-3 * state[4] ** 2 + 5e-3 * state[5] ** 2
    measures[0] = where(height <= 1.0, 0.0, setting(cart.settings, state, HEALTHY_REWARD))
    return Outcome(reward + measures[0], height <= 1.0)


def task(env: Any) -> Task:
    require(env.model.nsite and env.model.nq == env.model.nv == 3, "a model without three joints and a site")
    model = read_model(env.model, marked_sites=[0])
    bounded = [Seen(at, -_MOST_SEEN, _MOST_SEEN) for at in (3, 4, 5, model.layout[0].qfrc_constraint)]
    seen = [*plain(0, 3), *plain(1, 3), *bounded]
    return robot_task(env, model, seen, step, normal_speeds=True)._replace(observe=observe)
