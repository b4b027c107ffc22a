"""What `train`, `resume` and `eval` call, and what they print."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from evorun.cli import console, display, tables
from evorun.config.compose import compose
from evorun.config.files import read_settings, to_yaml
from evorun.config.overrides import single_run_settings
from evorun.runs.folder import is_sweep, to_json
from evorun.support.errors import RunError, UsageError


def train(overrides: list[str], multirun: bool, file: Path | None, out: Path | None, only_show: bool) -> None:
    from_file = read_settings(file) if file else []
    if multirun and only_show:
        raise UsageError("--cfg job shows one run's settings. Leave out -m.")
    if multirun:
        from evorun.runs import sweeps

        with _sweep_report() as on_start:
            sweeps.sweep(from_file, overrides, out, display.for_job, on_start)
        return
    config = compose(from_file, single_run_settings(overrides))
    if only_show:
        print(to_yaml(config), end="")
        return
    from evorun.runs import training

    training.train(config, out, display.for_run())


def resume(path: Path, overrides: list[str]) -> None:
    from evorun.runs import sweeps, training

    settings = single_run_settings(overrides)
    if is_sweep(path):
        with _sweep_report() as on_start:
            sweeps.resume_sweep(path, settings, display.for_job, on_start)
    else:
        training.resume(path, settings, display.for_run())


@contextlib.contextmanager
def _sweep_report() -> Iterator[Callable[[Path], None]]:
    """However a sweep that has started ends, show its jobs and what to type next."""
    started: list[Path] = []

    def on_start(path: Path) -> None:
        started.append(path)
        console.say(f"Sweep folder: {path}")

    try:
        yield on_start
    finally:
        unfinished = tables.show_sweep(started[0]) if started else 0
    if unfinished:
        raise RunError(f"{unfinished} of the sweep's jobs did not finish.")


def evaluate(
    run: Path, checkpoint: str, episodes: int, seed: int, backend: str, min_score: float | None, as_json: bool
) -> None:
    import numpy as np

    from evorun.runs import evaluation

    with contextlib.redirect_stdout(sys.stderr), console.working(f"Playing {episodes:,} episodes"):
        played = evaluation.evaluate(run, checkpoint, episodes, seed, backend)
    with np.errstate(invalid="ignore"):
        mean, std = played.mean_return(), float(played.returns.std())
    if as_json:
        lists = {"returns": played.returns.tolist(), "lengths": played.lengths.tolist()}
        print(to_json({"mean": mean, "std": std, **lists}))
    else:
        print(
            f"Mean return {mean:,.2f}, standard deviation {std:,.2f}, over {episodes:,} episodes in {backend} "
            f"(lowest {played.returns.min():,.2f}, highest {played.returns.max():,.2f}, "
            f"mean length {played.lengths.mean():,.1f})"
        )
    if min_score is not None and not (np.isfinite(mean) and mean >= min_score):
        raise RunError(f"The mean return {mean:.6g} does not reach --min-score {min_score:g}.")
