"""The commands as functions. Bad input raises `ValueError`, and a run that fails `RuntimeError`."""

import logging
import shlex
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from evorun.compute import interrupts
from evorun.compute.borrowing import library_settings
from evorun.compute.watching import Watch
from evorun.config.multirun import single_run
from evorun.config.options import Count, Whole, checked
from evorun.config.overrides import parse_override, single_run_settings
from evorun.config.schema import Config
from evorun.config.sources import Sources
from evorun.games.players import Player
from evorun.policies.policy import Policy
from evorun.problems.base import Request
from evorun.runs import training
from evorun.runs.cells import Cell
from evorun.runs.evaluation import Evaluation, Trained, Which
from evorun.runs.folder import RunFolder
from evorun.runs.listing import named, with_last_named
from evorun.runs.progress import Progress
from evorun.support.errors import UsageError
from evorun.support.keys import DEFAULT_EVAL_SEED
from evorun.support.reading import json_lines

Place = str | PathLike[str]
Overrides = str | Iterable[str]
Callback = Callable[[dict[str, Any]], object]
_log = logging.getLogger(__name__)
_composing = threading.Lock()  # Hydra keeps its state in the process


class Run:
    """A run's folder, as the call left it. It can stand for its path."""

    def __init__(self, path: Path) -> None:
        folder = RunFolder(path)
        self.path, self.summary = path, folder.read_summary()
        self.score: float | None = self.summary.get("score")
        self.metrics = [row for _, row in json_lines(folder.metrics_file) if row]
        self._absolute = path.absolute()

    def __fspath__(self) -> str:
        return str(self._absolute)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, score={self.score}, generations={self.summary.get('generations')})"


def train(
    overrides: Overrides = (),
    out: Place | None = None,
    callback: Callback | None = None,
    *,
    config: Place | Iterable[Place] = (),
    config_dir: Place | Iterable[Place] = (),
    trust: bool = False,
) -> Run:
    """As `evorun train`. `callback` gets each row of the metrics, and finishes the run by returning True."""
    reporter = _Calling(callback)
    with _call():
        with _composing:
            if not (job := single_run(_texts(overrides), Sources(_paths(config), _paths(config_dir)))):
                raise UsageError("These settings ask for a sweep. Use evorun train -m, or call train for each job.")
            checked_config, chosen = job.checked(), job.chosen()
        return Run(training.train(checked_config, chosen, None if out is None else Path(out), reporter, trust))


def resume(run: Place, overrides: Overrides = (), callback: Callback | None = None, *, trust: bool = False) -> Run:
    """As `evorun resume`."""
    reporter, path = _Calling(callback), named(run)
    with _call():
        training.resume(path, _settings(overrides), reporter, trust)
        return Run(path)


@checked
def evaluate(
    run: Any,
    overrides: Any = (),
    episodes: Annotated[Count, Field(le=10**7)] = 100,
    *,
    seed: Whole = DEFAULT_EVAL_SEED,
    checkpoint: Any = "best",
    cell: Any = None,
    backend: Literal["gymnasium", "compiled"] = "gymnasium",
    device: str = "cpu",
    simulations: Count | None = None,
    trust: bool = False,
) -> Evaluation:
    """As `evorun eval`, for one run and one value of each override."""
    with _call():
        trained = Trained(run, checkpoint, trust, cell).under(_settings(overrides))
        return trained.evaluate(Request(episodes, seed, backend, device, simulations))


def load_policy(
    run: Place, checkpoint: Which = "best", trust: bool = False, *, cell: Cell | None = None
) -> Policy | Player:
    """Load a run's policy, normalizer and action mapping included. For a game, it acts on OpenSpiel states.

    `checkpoint` is "best", "last", a generation or a checkpoint file. `trust` accepts a stranger's code.
    `cell`, such as (3, 17), picks an elite from the archive of `strategy=map_elites`.
    """
    trained = Trained(run, checkpoint, trust, cell)
    return trained.problem.agent(trained.saved_policy)


@contextmanager
def _call() -> Iterator[None]:
    with interrupts.borrowed(), library_settings():
        yield


def _texts(overrides: Overrides) -> list[str]:
    is_listed = isinstance(overrides, Iterable) and not isinstance(overrides, dict)
    texts = shlex.split(overrides) if isinstance(overrides, str) else [*overrides] if is_listed else [overrides]
    if not all(isinstance(text, str) for text in texts):
        raise UsageError('Give overrides as on the command line, such as ["env=pendulum", "seed=1"].')
    return with_last_named(map(str, texts))


def _settings(overrides: Overrides) -> list[Any]:
    with _composing:
        texts = _texts(overrides)
        if swept := next((text for text in texts if parse_override(text).is_sweep_override()), None):
            raise UsageError(f"{swept} has several values. Make one call for each, or write a list as [a,b].")
        return single_run_settings(texts)


def _paths(places: Place | Iterable[Place]) -> list[Path]:
    return [Path(places)] if isinstance(places, str | PathLike) else list(map(Path, places))


class _Calling:
    """A reporter that shows only warnings."""

    def __init__(self, callback: Callback | None) -> None:
        if not (callback is None or callable(callback)):
            raise UsageError(f"callback must be a function of one row, and not {callback!r}.")
        self._callback = callback

    def started(self, folder: Path, config: Config, details: str, progress: Progress, watch: Watch) -> None: ...

    def advanced(self, row: dict[str, Any]) -> bool:
        with interrupts.allowed():
            try:
                answer = self._callback and self._callback(row)
            except StopIteration:
                return True
        is_flag = isinstance(answer, bool) or str(getattr(answer, "dtype", "")).endswith("bool")
        return is_flag and bool(answer)  # and not the count that a `write` returns

    def warned(self, message: str) -> None:
        _log.warning("%s", message)

    def ended(self, summary: dict[str, Any]) -> None: ...
