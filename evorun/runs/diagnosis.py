"""Telling from a run's rows that it cannot learn, and saying so once."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from evorun.config.schema import ERL, MAP_ELITES, Config
from evorun.learners.figures import INFO
from evorun.tasks.task import OUTCOMES

Row = dict[str, Any]
_GENERATIONS = 3  # in a row, for a sign to count
_NEEDED = {"return_mean", "return_std", "length_mean"}
_SATURATED = 0.95
_MUCH_SHORTER = 0.7
# Their reward is a cost for each step until the goal, so shorter episodes are the aim.
_RACES = ("Acrobot-", "MountainCar-", "CliffWalking", "Taxi-")


class Doctor:
    """`first` is the run's first row, if an earlier command wrote it."""

    def __init__(self, config: Config, first: Row | None) -> None:
        self._first, self._streaks, self._has_elites = first, Counter[Any](), config.strategy.name == "ga"
        self._signs = [self._ties, self._saturation]
        if config.strategy.target in (ERL, MAP_ELITES):  # their members need not differ in return
            self._signs = [self._saturation]
        if not (config.env.is_game or config.env.id.startswith(_RACES)):
            self._signs.append(self._quitting)

    def findings(self, row: Row) -> Iterator[str]:
        first = self._first = self._first or row
        if not (row.keys() >= _NEEDED and first.keys() >= _NEEDED) or "draw_share" in row:
            return
        for sign in self._signs:
            if not (finding := sign(row, first)):
                self._streaks[sign] = 0
            elif (streak := self._streaks[sign] + 1) < _GENERATIONS:
                self._streaks[sign] = streak
            else:
                yield finding
                self._signs = [other for other in self._signs if other != sign]

    def _ties(self, row: Row, first: Row) -> str | None:
        """Mirrored members that tie in pairs leave no gradient, however much the pairs' episodes differ."""
        is_stuck = row.get("gradient_norm", row.get("update_norm")) == 0 and not self._has_elites
        if (row["return_std"] and not is_stuck) or _has_risen(row, first) or _success(row) == 1:
            return None
        return (
            f"Every member ties with those that it is compared with, at a return of about {row['return_mean']:.4g}, so "
            "there is nothing to learn from. Unless that is the best there is, raise strategy.sigma or "
            "strategy.population, or give a reward for coming closer."
        )

    def _saturation(self, row: Row, first: Row) -> str | None:
        if row.get("actions_at_bounds", 0) < _SATURATED or _has_risen(row, first):
            return None
        return (
            f"{row['actions_at_bounds']:.0%} of the actions sit at their bounds, where small changes of the policy do "
            "nothing. Lower strategy.sigma or tuning.step_size, and keep policy.normalize=true."
        )

    def _quitting(self, row: Row, first: Row) -> str | None:
        shortening = row["length_mean"] / first["length_mean"]
        if shortening > _MUCH_SHORTER or first["return_mean"] >= 0:
            return None
        success, share_left = _success(row), row["return_mean"] / first["return_mean"]
        if (success or 0) > (_success(first) or 0) or not 0.9 * shortening <= share_left <= 0.8:
            return None
        return (
            f"The return rises only because episodes end sooner, after {row['length_mean']:.3g} steps instead of "
            f"{first['length_mean']:.3g}: each step costs as much as before. Reward each step alive, or charge "
            "for failing."
        ) + ' If they end at the goal, all is well; info["is_success"] tells evorun so.' * (success is None)


def _success(row: Row) -> float | None:
    return next((row[INFO + name] for name in OUTCOMES if INFO + name in row), None)


def _has_risen(row: Row, first: Row) -> bool:
    """A solved task has ties and full throttle too."""
    return bool(row["return_mean"] > first["return_mean"] + first["return_std"])
