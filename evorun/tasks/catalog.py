"""Finding the task behind an environment."""

import importlib
from importlib.util import find_spec
from typing import Any

import gymnasium as gym

from evorun.support.errors import Unsupported
from evorun.tasks.stepwise import TaskEnv
from evorun.tasks.task import Task

_REPRODUCED = ("gymnasium.envs.classic_control.", "gymnasium.envs.mujoco.")


def compiled_task(env: gym.Env[Any, Any]) -> Task:
    """The task that behaves as this environment does. Raises `Unsupported` rather than approximate."""
    spec, inner = env.spec, env.unwrapped
    assert spec is not None
    theirs = str(spec.entry_point).partition(":")[0]
    ours = theirs.replace("gymnasium.envs", "evorun.tasks")
    is_task = isinstance(inner, TaskEnv) and (type(inner).reset, type(inner).step) == (TaskEnv.reset, TaskEnv.step)
    if not (is_task or (theirs.startswith(_REPRODUCED) and find_spec(ours))):
        raise Unsupported(f"{spec.id} has no compiled version")
    if spec.additional_wrappers:
        raise Unsupported(f"the wrapper {spec.additional_wrappers[0].name} has no compiled version")
    if isinstance(inner, TaskEnv):
        return inner.task
    module = importlib.import_module(ours)
    if unknown := sorted(set(spec.kwargs) - module.KEYWORDS):
        raise Unsupported(f"the keyword {unknown[0]} has no compiled version")
    task: Task = module.task(inner)
    return task._replace(max_steps=spec.max_episode_steps)
