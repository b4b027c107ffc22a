"""A task's three functions for one kernel: with its constants in that precision, and with `env`'s noise."""

from collections.abc import Callable
from typing import NamedTuple

from evorun.compiler.data import data_of, for_kernel
from evorun.compiler.lanes import Doubles, Lanes, Slots, Zero, convert, inlined, load, local, table_of, where
from evorun.compiler.maths import clip
from evorun.compiler.random import normal_pair
from evorun.policies.on_lanes import action_ranges
from evorun.tasks.draws import ACTION_NOISE, OBSERVATION_NOISE
from evorun.tasks.task import Noise, Outcome, Probe, Random, Task

ONE_LANE = Zero("float64", 1)
_OBSERVATION_PAIRS, _ACTION_PAIRS = OBSERVATION_NOISE.first_pair, ACTION_NOISE.first_pair


class TaskOnLanes(NamedTuple):
    begin: Callable[[Doubles, int, Slots[Lanes]], None]
    observe: Callable[[Slots[Lanes], Slots[Lanes]], None]
    step: Callable[[Slots[Lanes], Slots[Lanes], Slots[Lanes]], Outcome]


def on_lanes(task: Task, dtype: str, on_gpu: bool = False) -> TaskOnLanes:
    constants = for_kernel(task.constants, dtype, tight=on_gpu)  # there, every thread has a stack
    noise, ranges = for_kernel(data_of(Noise, [task.noise]), dtype, path="noise"), action_ranges(task.action_space)
    blurs, shakes = (deviation > 0 for deviation in task.noise)
    own_observe, own_step, probes = task.observe, task.step, table_of(Probe, task.probes)

    @inlined
    def observe(state: Slots[Lanes], observation: Slots[Lanes]) -> None:
        own_observe(constants, state, observation)
        if blurs:
            _add_noise(observation, noise[0].observation, state, _OBSERVATION_PAIRS)

    @inlined
    def step(state: Slots[Lanes], action: Slots[Lanes], measures: Slots[Lanes]) -> Outcome:
        if shakes:
            _add_noise(action, noise[0].action, state, _ACTION_PAIRS)
            for j in range(len(ranges)):
                action[j] = clip(action[j], ranges[j].low, ranges[j].high)
        if blurs or shakes:
            state[len(state) - 1] += 1.0
        for i in range(len(measures)):
            measures[i] = 0.0
        outcome = own_step(constants, state, action, measures)
        for p in range(len(probes)):
            measures[len(measures) - len(probes) + p] = _reading(probes[p], state)
        return outcome

    return TaskOnLanes(_beginning(task), observe, step)


@inlined
def _reading(probe: Probe, state: Slots[Lanes]) -> Lanes:
    reading = state[probe.at]
    for i in range(probe.span):
        reading = where((reading != 0.0) | (state[probe.at + i] != 0.0), convert(reading, 1.0), 0.0)
    return reading


@inlined
def _add_noise(values: Slots[Lanes], deviation: float, state: Slots[Lanes], first_pair: int) -> None:
    end = len(state)
    for i in range(0, len(values), 2):
        first, second = normal_pair(
            state[end - 3], state[end - 2], state[end - 1], convert(state[0], first_pair + i // 2)
        )
        values[i] += deviation * first
        if i + 1 < len(values):
            values[i + 1] += deviation * second


def _beginning(task: Task) -> Callable[..., None]:
    constants, reset = for_kernel(task.constants, "float64", path="reset"), task.reset
    state_size, first_given, normals = task.state_size, task.state_size - task.given, task.normals

    @inlined
    def begin(row: Doubles, are_states: int, state: Slots[Lanes]) -> None:
        """For one lane of float64. The row holds an episode's random numbers, or else its state."""
        random = Random(local(ONE_LANE, state_size), local(ONE_LANE, normals))
        for i in range(state_size):
            random.uniform[i] = load(ONE_LANE, row, i)
            state[i] = random.uniform[i] if are_states or i >= first_given else ONE_LANE
        if not are_states:
            for i in range(normals):
                random.normal[i] = load(ONE_LANE, row, state_size + i)
            reset(constants, state, random)

    return begin
