"""What a logger is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from evorun.support.reading import is_number


class Tracked(NamedTuple):
    path: Path  # of the run's folder
    name: str
    tags: list[str]
    config: dict[str, Any]
    # The logger's own, as JSON in the run's folder. `generation` is the last that it has logged.
    memory: dict[str, Any]


class Logger(ABC):
    """It has a process of its own, for as long as one command trains. Clearing `run.memory` gets all rows again."""

    def __init__(self, run: Tracked) -> None:
        self.run = run

    @abstractmethod
    def log(self, rows: list[dict[str, Any]]) -> None:
        """The next rows of the metrics, in order."""

    def finish(self, summary: dict[str, Any]) -> None:  # noqa: B027 (optional)
        """The run has finished, failed or been interrupted, as `summary["status"]` says."""


def numbers(values: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    return ((name, value) for name, value in values.items() if is_number(value))


def results(summary: Mapping[str, Any]) -> dict[str, float]:
    names = ("score", "score_stderr", "best_eval_return", "best_generation")
    return {name: value for name, value in numbers(summary) if name in names}
