"""Which environments the kernels reproduce."""

import importlib
from typing import Any

import gymnasium as gym

from evorun.kernels.task import Task, Unsupported

# Gymnasium's entry points, and the module here that has their `task` and their known `KEYWORDS`.
_MODULES = {
    "classic_control.acrobot:AcrobotEnv": "classic.acrobot",
    "classic_control.cartpole:CartPoleEnv": "classic.cartpole",
    "classic_control.continuous_mountain_car:Continuous_MountainCarEnv": "classic.mountain_car",
    "classic_control.mountain_car:MountainCarEnv": "classic.mountain_car",
    "classic_control.pendulum:PendulumEnv": "classic.pendulum",
    "mujoco.half_cheetah_v5:HalfCheetahEnv": "planar.locomotion",
    "mujoco.hopper_v5:HopperEnv": "planar.locomotion",
    "mujoco.swimmer_v5:SwimmerEnv": "planar.locomotion",
    "mujoco.walker2d_v5:Walker2dEnv": "planar.locomotion",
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
    module = importlib.import_module(f"evorun.kernels.{name}")
    if unknown := sorted(set(spec.kwargs) - module.KEYWORDS):
        raise Unsupported(f"the keyword {unknown[0]} has no compiled version")
    task: Task = module.task(env.unwrapped)
    return task
