"""Finding the task behind an environment."""

import functools
import importlib
import inspect
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from evorun.compiler.lanes import Table
from evorun.physics.scales import SCALES
from evorun.support.errors import Unsupported, UsageError
from evorun.tasks.draws import NOISE_SLOTS
from evorun.tasks.mujoco.gait import Gait
from evorun.tasks.mujoco.settings import NUMBERS
from evorun.tasks.recording import Recording
from evorun.tasks.simulator import Simulator, naming_the_line
from evorun.tasks.task import Noise, Probe, Task

_CLASSIC, _MUJOCO = "gymnasium.envs.classic_control.", "gymnasium.envs.mujoco."


def compiled_task(
    env: gym.Env[Any, Any], varied: Sequence[str] = (), noise: Noise | None = None, gait: Gait | None = None
) -> Task:
    """The task that behaves as this environment does. Raises `Unsupported` rather than approximate."""
    spec, inner = env.spec, env.unwrapped
    assert spec is not None
    theirs, _, name = str(spec.entry_point).partition(":")
    ours = theirs.replace("gymnasium.envs", "evorun.tasks")
    if not (is_simulator(env) or (theirs.startswith((_CLASSIC, _MUJOCO)) and find_spec(ours))):
        raise Unsupported(f"{spec.id} has no compiled version")
    if spec.additional_wrappers:
        raise Unsupported(f"the wrapper {spec.additional_wrappers[0].name} has no compiled version")
    if is_simulator(env):
        if isinstance(getattr(type(inner), "healthy_reward", None), property):
            raise Unsupported("a compiled task's survival bonus is its measure reward_survive, and not a property")
        make: Any = spec.entry_point if callable(spec.entry_point) else load_env_creator(str(spec.entry_point))
        task = _recorded(inner, inner, functools.partial(make, **spec.kwargs), varied)
    elif theirs.startswith(_CLASSIC):
        kind = getattr(importlib.import_module(ours), name.removesuffix("Env").replace("_", ""))
        _require_known([*spec.kwargs, *varied], inspect.signature(kind).parameters)
        task = _recorded(inner, kind(**spec.kwargs), functools.partial(kind, **spec.kwargs), varied)
    else:
        task = _robot(importlib.import_module(ours), inner, varied, gait)
    if not (noise and any(noise)):
        return task
    return task._replace(state_size=task.state_size + NOISE_SLOTS, given=task.given + NOISE_SLOTS, noise=noise)


def is_simulator(env: gym.Env[Any, Any]) -> bool:
    """One with a `reset` or `step` of its own is an ordinary environment."""
    kind = type(env.unwrapped)
    return issubclass(kind, Simulator) and (kind.reset, kind.step) == (Simulator.reset, Simulator.step)


def _require_known(keywords: Sequence[str], known: Any) -> None:
    if unknown := sorted(set(keywords) - set(known)):
        raise Unsupported(f"the keyword {unknown[0]} has no compiled version")


def _robot(module: Any, env: Any, varied: Sequence[str], gait: Gait | None) -> Task:
    _require_known(env.spec.kwargs, module.KEYWORDS)
    if unknown := sorted(set(varied) - NUMBERS.keys()):
        raise Unsupported(f"a varied {unknown[0]} has no compiled version")
    task: Task = _reporting(module.task(env), gait) if gait else module.task(env)
    constants = task.constants._replace(settings=task.constants.settings.varying(varied, task.state_size))
    return task._replace(constants=constants, state_size=task.state_size + len(varied), given=len(varied))


def _reporting(task: Task, gait: Gait) -> Task:
    robot, end = task.constants, task.state_size
    if hasattr(robot, "feet"):  # a planar one, whose bodies are numbered without the world
        feet = [Probe(end + foot, 1) for foot in range(len(gait.feet))]
        robot, end = robot._replace(feet=Table(body - 1 for body in gait.feet)), end + len(feet)
    else:
        feet = [Probe(robot.model.layout[0].cfrc_ext + 6 * body, 6) for body in gait.feet]
    probes = (*feet, *(Probe(place) for _, place in gait.places))
    return task._replace(constants=robot, state_size=end, measures=task.measures + gait.names, probes=probes)


def _recorded(env: Any, simulator: Any, make: Callable[..., Any], varied: Sequence[str]) -> Task:
    """`env` has the spaces. A second recording shows what the first has taken for a constant, and is none."""
    tasks = [_recorded_once(env, simulator, make, varied) for _ in range(2)]
    if len({repr([task.constants[:3], getattr(task.constants.engine, "inputs", None)]) for task in tasks}) > 1:
        raise UsageError(
            f"{type(simulator).__name__} computes something else each time that it is called. Draw random numbers "
            "from the argument random, and keep whatever changes in the state."
        )
    return tasks[0]


def _recorded_once(env: Any, simulator: Any, make: Callable[..., Any], varied: Sequence[str]) -> Task:
    recording = Recording(env.observation_space, env.action_space, varied)
    is_robot = any(kind.__name__ == "MujocoSimulator" for kind in type(simulator).__mro__)
    if numbers := {name: n for name, n in recording.varied_numbers().items() if not (is_robot and name in SCALES)}:
        with naming_the_line(simulator.start):
            simulator = make(**numbers)
    if not is_robot:
        return recording.task(simulator)
    from evorun.tasks.mujoco.simulator import robot_task  # which needs MuJoCo

    return robot_task(simulator, recording)
