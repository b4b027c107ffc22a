"""How far a run has come, and who is told."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from evorun.compute.watching import Watch
from evorun.config.schema import Config, Stop


@dataclass
class Progress:
    generation: int = 0
    env_steps: int = 0
    seconds: float = 0.0
    best_return: float | None = None
    best_generation: int | None = None
    # A generation that is trained but not logged: a run interrupted in validation finishes it first.
    open_row: dict[str, Any] | None = None
    # The validation of the policy that the run has ended with. It is kept apart from the best, and forgotten if
    # the run goes on, so that having stopped changes nothing.
    last_return: float | None = None
    abandoned: bool = False  # whether `stop.seconds` has cut a generation or a validation short

    @property
    def last_is_best(self) -> bool:
        if self.last_return is None:
            return self.abandoned and self.best_return is None  # for want of any other
        return self.is_beaten_by(self.last_return)

    def is_beaten_by(self, result: float) -> bool:
        """A tie goes to the later policy, which has trained for longer."""
        return math.isfinite(result) and (self.best_return is None or result >= self.best_return)

    def _shares(self, stop: Stop) -> dict[str, float]:
        used = {"generations": self.generation, "steps": self.env_steps, "seconds": self.seconds}
        return {name: amount / limit for name, amount in used.items() if (limit := getattr(stop, name))}

    def share_done(self, stop: Stop) -> float | None:
        """Of the nearest limit, or None when only a score or a signal will end the run."""
        return max(self._shares(stop).values(), default=None)

    def limit_reached(self, stop: Stop) -> str | None:
        if self.abandoned and self._shares(stop).get("seconds", 0) >= 1:
            return "seconds"
        if self.open_row or not self.generation:
            return None
        if stop.score is not None and self.best_return is not None and self.best_return >= stop.score:
            return "score"
        return next((name for name, share in self._shares(stop).items() if share >= 1), None)


class Reporter(Protocol):
    def started(self, folder: Path, config: Config, details: str, progress: Progress, watch: Watch) -> None: ...

    def advanced(self, row: dict[str, Any]) -> bool:
        """Whether the run is to finish here."""

    def warned(self, message: str) -> None: ...

    def ended(self, summary: dict[str, Any]) -> None: ...
