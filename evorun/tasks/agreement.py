"""The check before training that a simulator's compiled starts and steps are its plain Python ones."""

import copy
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from evorun.support.errors import UsageError
from evorun.tasks.stepwise import Stepwise, draw_start, stretches
from evorun.tasks.task import Task

_EPISODES, _STEPS = 8, 40
_TOLERANCE = 0.01  # of a number's size, or of the size that it typically has
_EXCUSED = 0.02  # the share of steps in which rounding may tip a comparison


def require_agreement(env: Any, task: Task, dtype: str, draw_given: Callable[[Any], Any] | None = None) -> None:
    """Each compiled step starts where a plain one did, so that errors do not add up."""
    actions, own_size = copy.deepcopy(env.action_space), task.state_size - task.given
    actions.seed(0)
    given = draw_given(np.arange(_EPISODES)) if draw_given else np.zeros((_EPISODES, 0))
    firsts, states, chosen, expected = [], [], [], []
    for seed in range(_EPISODES):
        env.reset(seed=seed)
        simulator = env.unwrapped
        firsts.append(simulator.state.copy())
        for _ in range(_STEPS):
            states.append([*np.resize(simulator.whole_state(), own_size), *given[seed]])
            chosen.append(actions.sample())
            with np.errstate(all="ignore"):
                observation, reward, ended, _, info = simulator.step(chosen[-1])
            ended |= not np.isfinite(reward)
            expected.append([reward, ended, *info.values(), *observation.flat, *simulator.state])
            if ended:
                break

    size, name, compiled = len(firsts[0]), type(simulator).__name__, Stepwise(task, dtype, len(states))
    slots = [f"state[{i}]" for i in range(size)]
    _compare(
        name, [f"the first {slot}" for slot in slots], np.array(firsts), _first_states(task, dtype, given)[:, :size]
    )

    first_action = actions.start if isinstance(actions, gym.spaces.Discrete) else 0
    compiled.states, compiled.actions[:] = states, np.reshape(chosen, compiled.actions.shape) - first_action
    compiled.advance()
    plain, actual = np.array(expected), np.hstack([compiled.results, compiled.observations, compiled.states[:, :size]])
    with np.errstate(invalid="ignore"):  # by its change, or a large number would hide steps that float32 loses
        plain[:, -size:] -= np.array(states)[:, :size]
        actual[:, -size:] -= np.array(states, dtype)[:, :size]
    observed = [f"observation[{i}]" for i in range(task.observation_size)]
    names = ["the reward", "terminated", *task.measures, *observed, *(f"the change of {slot}" for slot in slots)]
    _compare(name, names, plain, actual)


def _first_states(task: Task, dtype: str, given: Any) -> Any:
    compiled = Stepwise(task, dtype, _EPISODES)
    for seed, start in enumerate(compiled.starts):
        draw_start(np.random.default_rng(seed), stretches(task, start))
    compiled.starts[:, task.state_size - task.given : task.state_size], compiled.restarting[:] = given, True
    compiled.advance(stepping=False)
    return compiled.states


def _compare(simulator: str, names: list[str], expected: Any, actual: Any) -> None:
    typical = np.median(abs(np.nan_to_num(expected)), axis=0)
    wrong = ~np.isclose(actual, expected, _TOLERANCE, _TOLERANCE * typical + 1e-4, equal_nan=True)
    if wrong.mean(axis=0).max() > _EXCUSED:
        row = wrong[:, column := wrong.sum(axis=0).argmax()].argmax()
        raise UsageError(
            f"{simulator}'s compiled and plain forms disagree on {names[column]} in {wrong[:, column].sum()} of "
            f"{len(wrong)} cases, such as {actual[row, column]:.6g} against {expected[row, column]:.6g}. If float32 is "
            "too coarse for it, set rollout.precision=float64. Else look for a test of a value's type, or use "
            "backend=gymnasium."
        )
