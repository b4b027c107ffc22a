"""What the episode kernel needs to know of an environment."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorun.compiler.lanes import Lanes, Mask, Slots


class Outcome(NamedTuple):
    reward: Lanes
    terminated: Mask
    survival_bonus: Lanes  # the part of the reward that is paid for staying upright


class Start(NamedTuple):
    """One state variable at reset: uniform between the bounds, plus Gaussian noise."""

    low: float
    high: float
    std: float = 0.0


def _state_attribute(env: Any) -> NDArray[np.float64]:
    return np.array(env.state, dtype=np.float64)


class Task(NamedTuple):
    """`observe(constants, state, observation)` fills slots; `step(constants, state, action)` moves on.

    A discrete action arrives as its index in `action[0]`, a continuous one within its bounds.
    """

    constants: Any
    observe: Callable[[Any, Slots[Lanes], Slots[Lanes]], None]
    step: Callable[[Any, Slots[Lanes], Slots[Lanes]], Outcome]
    start: tuple[Start, ...]
    read_state: Callable[[Any], NDArray[np.float64]] = _state_attribute  # of the real, unwrapped environment
    cost: int = 10  # of one step, in about the time of that many multiplications
