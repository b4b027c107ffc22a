"""A task one step at a time: as a kernel for any number of states, and as a Gymnasium environment."""

from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from evorun.compiler.cache import Kernel, load_kernel
from evorun.compiler.data import for_kernel
from evorun.compiler.lanes import Doubles, Zero, convert, load, local, store
from evorun.support.errors import UsageError
from evorun.tasks.task import Random, Task


def step_kernel(task: Task, dtype: str, width: int) -> Kernel:
    zero, double, state_size = Zero(dtype, width), Zero("float64", width), task.state_size
    constants, observe, step, action_size = for_kernel(task.constants, dtype), task.observe, task.step, task.action_size
    measure_count, observation_size = len(task.measures), gym.spaces.flatdim(task.observation_space)

    def advance(count: int, states: Doubles, actions: Doubles, results: Doubles) -> None:
        """Each array has `count` columns, in whole lanes. Results are: reward, ended, observation, measures."""
        state, action = local(zero, state_size), local(zero, action_size)
        observation, measures = local(zero, observation_size), local(zero, measure_count)
        for at in range(0, count, width):
            for i in range(state_size):
                state[i] = convert(zero, load(double, states, i * count + at))
            for i in range(action_size):
                action[i] = convert(zero, load(double, actions, i * count + at))
            for i in range(measure_count):
                measures[i] = zero
            outcome = step(constants, state, action, measures)
            observe(constants, state, observation)
            for i in range(state_size):
                store(states, i * count + at, convert(double, state[i]))
            store(results, at, convert(double, outcome.reward))
            store(results, count + at, convert(double, outcome.terminated))
            for i in range(observation_size):
                store(results, (2 + i) * count + at, convert(double, observation[i]))
            for i in range(measure_count):
                store(results, (2 + observation_size + i) * count + at, convert(double, measures[i]))

    return advance


class TaskEnv(gym.Env[Any, Any]):
    """In float64, with each step's measures as its `info`. A subclass that only makes its task trains compiled."""

    def __init__(self, task: Task) -> None:
        self.task, self.observation_space, self.action_space = task, task.observation_space, task.action_space
        counts_from_zero = isinstance(self.action_space, gym.spaces.Discrete) and self.action_space.start == 0
        for space in [self.observation_space, *([] if counts_from_zero else [self.action_space])]:
            if not (isinstance(space, gym.spaces.Box) and len(space.shape) == 1 and space.dtype.kind == "f"):
                raise UsageError(f"a task's spaces are flat Boxes of floats, or Discrete(n) actions, and not {space}")
        self._observation_size = gym.spaces.flatdim(self.observation_space)

    @cached_property
    def _advance(self) -> Kernel:
        return load_kernel(step_kernel, self.task, "float64", 1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        task, draw = self.task, self.np_random
        slots: Any = np.zeros(task.state_size), np.zeros(self._observation_size)
        random: Any = draw.random(task.state_size), draw.standard_normal(task.normals)
        (self.state, observation), self._steps = slots, 0
        task.reset(task.constants, self.state, Random(*random))
        task.observe(task.constants, self.state, observation)
        return observation.astype(self.observation_space.dtype), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if isinstance(self.action_space, gym.spaces.Box):
            action = np.clip(action, self.action_space.low, self.action_space.high)
        end, self._steps = 2 + self._observation_size, self._steps + 1
        results = np.empty(end + len(self.task.measures))
        self._advance(1, self.state, np.array(action, float).reshape(self.task.action_size), results)
        info = dict(zip(self.task.measures, results[end:].tolist(), strict=True))
        observation = results[2:end].astype(self.observation_space.dtype)
        return observation, float(results[0]), bool(results[1]), self._steps == self.task.max_steps, info
