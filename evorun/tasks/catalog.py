"""Which environments the kernels reproduce."""

import importlib
from typing import Any

import gymnasium as gym

from evorun.support.errors import Unsupported
from evorun.tasks.task import Task

# Gymnasium's entry points, and the module here that has their `task` and their known `KEYWORDS`.
_MODULES = {
    "classic_control.acrobot:AcrobotEnv": "classic_control.acrobot",
    "classic_control.cartpole:CartPoleEnv": "classic_control.cartpole",
    "classic_control.continuous_mountain_car:Continuous_MountainCarEnv": "classic_control.mountain_car",
    "classic_control.mountain_car:MountainCarEnv": "classic_control.mountain_car",
    "classic_control.pendulum:PendulumEnv": "classic_control.pendulum",
    "mujoco.half_cheetah_v5:HalfCheetahEnv": "mujoco.locomotion",
    "mujoco.hopper_v5:HopperEnv": "mujoco.locomotion",
    "mujoco.swimmer_v5:SwimmerEnv": "mujoco.locomotion",
    "mujoco.walker2d_v5:Walker2dEnv": "mujoco.locomotion",
}


def compiled_task(env: gym.Env[Any, Any]) -> Task:
    """The task that behaves as this environment does. Raises `Unsupported` rather than approximate."""
    spec = env.spec
    assert spec is not None
    name = _MODULES.get(str(spec.entry_point).removeprefix("gymnasium.envs."))
    if name is None:
        raise Unsupported(f"{spec.id} has no compiled version")
    if spec.additional_wrappers:
        raise Unsupported(f"the wrapper {spec.additional_wrappers[0].name} has no compiled version")
    module = importlib.import_module(f"evorun.tasks.{name}")
    if unknown := sorted(set(spec.kwargs) - module.KEYWORDS):
        raise Unsupported(f"the keyword {unknown[0]} has no compiled version")
    task: Task = module.task(env.unwrapped)
    return task
