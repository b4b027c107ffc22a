"""The numbers in an episode's `info`s, and how often its actions were at their bounds."""

import itertools
import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evorun.compute.arrays import Array
from evorun.tasks.task import OUTCOMES, is_final

MOST_MEASURES = 32  # an environment may put something of its own into its keys
ACTIONS_KEPT = 1000  # from the start of an episode
_NUMBERS = frozenset({bool, int, float, *(np.dtype(code).type for code in "?bhilqBHILQefd")})


class Measures:
    """Of one episode: each number's mean over the steps that report it, or the last one if it `is_final`."""

    def __init__(self) -> None:
        self._totals: dict[Any, list[float]] = {}  # each with its count
        self._last: dict[Any, float] = {}

    def add(self, info: Mapping[Any, Any]) -> None:
        totals, last = self._totals, self._last
        for name, value in info.items():
            if type(value) in _NUMBERS:
                if total := totals.get(name):
                    total[0] += float(value)
                    total[1] += 1
                elif name in last or name in OUTCOMES or (len(last) < MOST_MEASURES and is_final(name)):
                    last[name] = float(value)
                elif len(totals) < MOST_MEASURES:
                    totals[name] = [float(value), 1]

    def means(self) -> dict[str, float]:
        means = {name: total / count for name, (total, count) in self._totals.items()}
        return {str(name): value for name, value in (means | self._last).items()}


class VectorMeasures:
    """The same for each episode of a vector. One that never reports a number has NaN."""

    def __init__(self, episodes: int) -> None:
        self._episodes, self._totals = episodes, dict[Any, Array]()

    def add(self, infos: Mapping[Any, Any], playing: Array) -> None:
        if isinstance(last := infos.get("final_info"), Mapping):  # beside it is then the next episode's first
            self.add(last, playing & infos["_final_info"])
            playing = playing & ~infos["_final_info"]
        for name, values in infos.items():
            is_mask = str(name)[:1] == "_" and str(name)[1:] in infos
            if self._are_numbers(values) and not is_mask:
                self._count(name, values, playing & infos[f"_{name}"] if f"_{name}" in infos else playing)

    def _are_numbers(self, values: Any) -> bool:
        """One for each episode, or one for all."""
        if type(values) is np.ndarray:
            return values.shape == (self._episodes,) and values.dtype.kind in "biuf"
        return type(values) in _NUMBERS

    def _count(self, name: Any, values: Array, reported: Array) -> None:
        if name not in self._totals:
            if len(self._totals) >= MOST_MEASURES and name not in OUTCOMES:
                return
            self._totals[name] = np.zeros((2, self._episodes))
        totals = self._totals[name]
        if is_final(name):
            totals[:, reported] = 0
        np.add(totals[0], values, totals[0], where=reported)
        totals[1] += reported

    def means(self) -> dict[str, Array]:
        with np.errstate(invalid="ignore"):
            return {str(name): total / count for name, (total, count) in self._totals.items() if count.any()}


def chosen_measures(name: str, reported: Collection[str]) -> list[str]:
    """The one of that name, or else its numbered parts, such as foot_contact_0 and foot_contact_1."""
    parts = (f"{name}_{number}" for number in itertools.count())
    return [name] if name in reported else list(itertools.takewhile(reported.__contains__, parts))


def has_bounds(space: Space[Any]) -> bool:
    """Whole numbers are meant to take their ends."""
    return isinstance(space, spaces.Box) and space.dtype.kind == "f"


def share_at_bounds(space: Any, actions: Any, kept_axes: int = 0) -> Any:
    """Of all the numbers in these actions, apart from the first axes."""
    actions = np.asarray(actions)
    at_bounds = (actions <= space.low) | (actions >= space.high)
    return at_bounds.reshape(*actions.shape[:kept_axes], -1).sum(axis=-1) / math.prod(actions.shape[kept_axes:])
