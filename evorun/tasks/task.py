"""A simulator, whole by itself. The episode kernel, the step kernel and `TaskEnv` are all made from one."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gymnasium import Space

from evorun.compiler.lanes import Lanes, Mask, Slots, inlined


class Random(NamedTuple):
    """An episode's random numbers."""

    uniform: Slots[Lanes]  # between 0 and 1; one for each number of the state
    normal: Slots[Lanes]


class Outcome(NamedTuple):
    reward: Lanes
    terminated: Mask


class Task(NamedTuple):
    """Its functions are in the lane language, and fill or change the slots that they get:

    `reset(constants, state, random)` starts from a state of zeros. `observe(constants, state, observation)`.
    `step(constants, state, action, measures)` gets a `Discrete` action as its index in `action[0]`, and a `Box`'s
    within its bounds. Its measures start as zeros, and an episode's are the sums over its steps.
    """

    constants: Any
    reset: Callable[[Any, Slots[Lanes], Random], None]
    observe: Callable[[Any, Slots[Lanes], Slots[Lanes]], None]
    step: Callable[[Any, Slots[Lanes], Slots[Lanes], Slots[Lanes]], Outcome]
    state_size: int
    observation_space: Space[Any]
    action_space: Space[Any]
    max_steps: int | None = None
    measures: tuple[str, ...] = ()
    normals: int = 0  # how many `reset` gets
    cost: int = 10  # of one step, in about the time of that many multiplications
    stack_floats: int = 256  # about, of a GPU's thread, beyond the state

    @property
    def action_size(self) -> int:
        return (self.action_space.shape or (1,))[0]


@inlined
def between(low: float, high: float, uniform: Lanes) -> Lanes:
    return low + abs((high - low) * uniform)  # `abs` keeps the product out of the sum, so it rounds as NumPy's
