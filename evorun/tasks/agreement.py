"""The check before training that a simulator's compiled steps are its plain Python ones."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np

from evorun.support.errors import UsageError
from evorun.tasks.simulator import naming_the_line
from evorun.tasks.stepwise import Stepwise
from evorun.tasks.task import Task

_EPISODES, _STEPS = 8, 40
_TOLERANCE = 0.01  # of a number's size, or of the size that it typically has
_EXCUSED = 0.02  # the share of steps in which rounding may tip a comparison


def require_agreement(env: Any, task: Task, dtype: str) -> None:
    """Each compiled step starts where a plain one did, so that errors do not add up."""
    simulator, actions = env.unwrapped, copy.deepcopy(env.action_space)
    actions.seed(0)
    states, chosen, expected = [], [], []
    with naming_the_line(simulator.advance), np.errstate(all="ignore"):
        for seed in range(_EPISODES):
            simulator.reset(seed=seed)
            for _ in range(_STEPS):
                states.append(simulator.whole_state()[: task.state_size])
                chosen.append(actions.sample())
                observation, reward, ended, _, info = simulator.step(chosen[-1])
                ended |= not np.isfinite(reward)
                expected.append([reward, ended, *info.values(), *observation.flat, *simulator.state])
                if ended:
                    break
    compiled = Stepwise(task, dtype, len(states))
    first_action = actions.start if isinstance(actions, gym.spaces.Discrete) else 0
    compiled.states, compiled.actions[:] = states, np.reshape(chosen, compiled.actions.shape) - first_action
    compiled.advance()
    actual = np.hstack([compiled.results, compiled.observations, compiled.states[:, : len(simulator.state)]])
    _compare(type(simulator).__name__, task, np.array(expected), actual)


def _compare(name: str, task: Task, expected: Any, actual: Any) -> None:
    typical = np.median(abs(np.nan_to_num(expected)), axis=0)
    wrong = ~np.isclose(actual, expected, _TOLERANCE, _TOLERANCE * typical + 1e-4, equal_nan=True)
    if wrong.mean(axis=0).max() <= _EXCUSED:
        return
    column = wrong.sum(axis=0).argmax()
    row, observed = wrong[:, column].argmax(), [f"observation[{i}]" for i in range(task.observation_size)]
    names = ["the reward", "terminated", *task.measures, *observed, *(f"state[{i}]" for i in range(task.state_size))]
    raise UsageError(
        f"{name}'s compiled and plain steps disagree on {names[column]} in {wrong[:, column].sum()} of {len(wrong)} "
        f"steps, such as {actual[row, column]:.6g} against {expected[row, column]:.6g}. If float32 is too coarse for "
        "it, set rollout.precision=float64. Else look for a test of a value's type, or use backend=gymnasium."
    )
