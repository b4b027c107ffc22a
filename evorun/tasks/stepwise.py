"""Many episodes of a task, one step at a time."""

from typing import Any

import numpy as np

from evorun.compiler.cache import Kernel, load_kernel, with_arguments
from evorun.compiler.lanes import (
    Doubles,
    Integers,
    Zero,
    convert,
    from_offset,
    lane_numbers,
    lane_value,
    load,
    local,
    negate,
    rolled,
    store,
    take_ticket,
    where,
)
from evorun.compiler.maths import is_finite
from evorun.compute.threads import on_threads
from evorun.tasks.on_lanes import ONE_LANE, on_lanes
from evorun.tasks.task import Task

_WORK_WORTH_A_THREAD = 2**18  # multiplications in a step of all episodes


def step_kernel(task: Task, dtype: str, width: int) -> Kernel:
    zero, double, (begin, observe, step) = Zero(dtype, width), Zero("float64", width), on_lanes(task, dtype)
    state_size, start_size, action_size = task.state_size, task.start_size, task.action_size
    measure_count, observation_size = len(task.measures), task.observation_size

    def advance(
        tickets: Integers,
        count: int,
        stepping: int,
        restarting: Integers,
        starts: Doubles,
        states: Doubles,
        actions: Doubles,
        results: Doubles,
        observations: Doubles,
    ) -> None:
        """Threads take lanes of episodes until none is left. See `Stepwise` for the arrays."""
        state, action, start = local(zero, state_size), local(zero, action_size), local(ONE_LANE, state_size)
        observation, measures = local(zero, observation_size), local(zero, measure_count)
        while True:
            at = take_ticket(tickets) * width
            if at >= count:
                return
            for i in range(state_size):
                state[i] = convert(zero, load(double, states, at * state_size + i * width))
            if stepping:
                for i in range(action_size):
                    action[i] = convert(zero, load(double, actions, i * count + at))
                outcome = step(state, action, measures)
                reward = zero + outcome.reward
                store(results, at, convert(double, reward))
                store(results, count + at, convert(double, negate(is_finite(reward)) | outcome.terminated))
                for i in range(measure_count):
                    store(results, (2 + i) * count + at, convert(double, measures[i]))
            for lane in range(rolled(width)):
                if restarting[at + lane]:
                    begin(from_offset(starts, (at + lane) * start_size), False, start)
                    for i in range(state_size):
                        state[i] = where(lane_numbers(zero) == lane, lane_value(start[i], 0), state[i])
            observe(state, observation)
            for i in range(state_size):
                store(states, at * state_size + i * width, convert(double, state[i]))
            for i in range(observation_size):
                for lane in range(width):
                    observations[(at + lane) * observation_size + i] = lane_value(observation[i], lane)

    return advance


def stretches(task: Task, start: Any) -> list[tuple[bool, Any]]:
    """The parts of a row of `starts` that the task uses, and whether each is for normal numbers."""
    return [(is_normal, start[task.state_size * is_normal :][first:end]) for first, end, is_normal in task.drawn]


def draw_start(generator: np.random.Generator, parts: list[tuple[bool, Any]]) -> None:
    """With the numbers that the task's Gymnasium environment would take from that generator."""
    for is_normal, part in parts:
        (generator.standard_normal if is_normal else generator.random)(None, np.float64, part)


class Stepwise:
    """Its arrays are filled and read in place, and all have a row for each episode.

    `advance` steps each by `actions`, and then starts anew from `starts` those that are `restarting`.
    """

    def __init__(self, task: Task, dtype: str, count: int, threads: int = 1) -> None:
        width = 32 // np.dtype(dtype).itemsize
        padded = -(-count // width) * width
        self._threads = max(1, min(threads, padded // width, padded * task.cost // _WORK_WORTH_A_THREAD))
        self._tickets, self._states = np.zeros(1, np.int64), np.zeros((padded // width, task.state_size, width))
        restarting, starts = np.zeros(padded, np.int64), np.zeros((padded, task.start_size))
        actions, results = np.zeros((task.action_size, padded)), np.zeros((2 + len(task.measures), padded))
        observations = np.zeros((padded, task.observation_size))
        restarting[count:], starts[count:] = 1, 0.5  # spare lanes start anew each time, to stay tame

        self.restarting, self.starts, self.observations = restarting[:count], starts[:count], observations[:count]
        self.actions, self.results = actions.T[:count], results.T[:count]  # the reward, whether it ended, the measures
        kernel, arrays = load_kernel(step_kernel, task, dtype, width), (starts, self._states, actions, results)
        self._calls = [
            with_arguments(kernel, self._tickets, padded, stepping, restarting, *arrays, observations)
            for stepping in (0, 1)
        ]
        self.advance(stepping=False)

    def advance(self, stepping: bool = True) -> None:
        self._tickets[0], call = 0, self._calls[stepping]
        on_threads(lambda _: call(), self._threads if stepping else 1)

    @property
    def states(self) -> Any:
        """A copy."""
        return self._states.transpose(0, 2, 1).reshape(-1, self._states.shape[1])[: len(self.starts)].copy()

    @states.setter
    def states(self, states: Any) -> None:
        """Numbers that the rows lack at their ends become zeros."""
        (blocks, size, width), given = self._states.shape, np.asarray(states, float)
        rows = np.resize(np.pad(given, ((0, 0), (0, size - given.shape[1]))), (blocks, width, size))
        self._states[:] = rows.transpose(0, 2, 1)
