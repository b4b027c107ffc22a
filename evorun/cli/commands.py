"""What `train` and `resume` call, and what they print."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from evorun.cli import console, display, tables
from evorun.config.compose import compose
from evorun.config.files import read_layers, to_yaml
from evorun.config.overrides import single_run_settings
from evorun.runs.folder import is_sweep
from evorun.support.errors import RunError, UsageError


def train(
    overrides: list[str], multirun: bool, files: list[Path], out: Path | None, only_show: bool, trust: bool
) -> None:
    from_file = read_layers(files)
    if multirun and only_show:
        raise UsageError("--cfg job shows one run's settings. Leave out -m.")
    if multirun:
        from evorun.runs import sweeps

        with _sweep_report() as on_start:
            sweeps.sweep(from_file, overrides, out, display.for_job, on_start, trust)
        return
    config = compose(from_file, single_run_settings(overrides))
    if only_show:
        print(to_yaml(config), end="")
        return
    from evorun.runs import training

    training.train(config, out, display.for_run(), trust)


def resume(path: Path, overrides: list[str], trust: bool) -> None:
    from evorun.runs import sweeps, training

    settings = single_run_settings(overrides)
    if is_sweep(path):
        with _sweep_report() as on_start:
            sweeps.resume_sweep(path, settings, display.for_job, on_start, trust)
    else:
        training.resume(path, settings, display.for_run(), trust)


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
