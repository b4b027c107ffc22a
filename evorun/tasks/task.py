"""A simulator as kernels take it. The episode kernel and the step kernel are both made from one."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from gymnasium import Space

from evorun.compiler.lanes import Lanes, Mask, Slots, inlined

OUTCOMES = ("is_success", "success")


def is_final(measure: object) -> bool:
    """Whether an episode takes it from its last step, and not as a mean."""
    return measure in OUTCOMES or str(measure).startswith("final_")


class Random(NamedTuple):
    """An episode's random numbers."""

    uniform: Slots[Lanes]  # between 0 and 1; one for each number of the state
    normal: Slots[Lanes]


class Drawn(NamedTuple):
    """A stretch of `Random.uniform` or of `Random.normal`."""

    start: int
    stop: int
    is_normal: bool = False


class Noise(NamedTuple):
    """Standard deviations."""

    observation: float = 0.0
    action: float = 0.0


class Probe(NamedTuple):
    """A measure that is read from the state after a step."""

    at: int
    span: int = 0  # if any, the measure is whether one of so many numbers is not zero


class Outcome(NamedTuple):
    reward: Lanes
    terminated: Mask


class Task(NamedTuple):
    """Its functions are in the lane language, and fill or change the slots that they get:

    `reset(constants, state, random)` starts from zeros, but for the given numbers.
    `observe(constants, state, observation)`.
    `step(constants, state, action, measures)` gets a `Discrete` action as its index in `action[0]`. Its measures start
    as zeros.
    """

    constants: Any
    reset: Callable[[Any, Slots[Lanes], Random], None]
    observe: Callable[[Any, Slots[Lanes], Slots[Lanes]], None]
    step: Callable[[Any, Slots[Lanes], Slots[Lanes], Slots[Lanes]], Outcome]
    state_size: int
    observation_space: Space[Any]
    action_space: Space[Any]
    measures: tuple[str, ...] = ()
    probes: tuple[Probe, ...] = ()  # for the last measures, which `step` leaves alone
    normals: int = 0  # how many `reset` gets
    drawn: tuple[Drawn, ...] = ()  # those that it uses, in the order in which its Gymnasium environment draws them
    given: int = 0  # how many numbers at the state's end come with an episode: varied ones, then those for `noise`
    noise: Noise = Noise()
    cost: int = 10  # of one step, in about the time of that many multiplications
    stack_floats: int = 256  # about, of a GPU's thread, beyond the state

    @property
    def action_size(self) -> int:
        return math.prod(self.action_space.shape or ())

    @property
    def observation_size(self) -> int:
        return math.prod(self.observation_space.shape or ())

    @property
    def start_size(self) -> int:
        """Of the row that an episode starts from: its uniform numbers or its state, and then its normal numbers."""
        return self.state_size + self.normals


@inlined
def between(low: Lanes, high: Lanes, uniform: Lanes) -> Lanes:
    return low + abs((high - low) * uniform)  # `abs` keeps the product out of the sum, so it rounds as NumPy's
