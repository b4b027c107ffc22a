"""What `train` and `resume` call, and what they print."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from evorun.cli import console, display, tables
from evorun.config.compose import Draft
from evorun.config.multirun import Multirun, single_run
from evorun.config.overrides import single_run_settings
from evorun.config.showing import to_yaml, with_origins
from evorun.config.sources import Sources
from evorun.runs.folder import is_sweep
from evorun.runs.listing import named, with_last_named
from evorun.support.errors import RunError


def train(overrides: list[str], multirun: bool, sources: Sources, out: Path | None, shown: str, trust: bool) -> None:
    """`shown` is "job" or "origins" to print the settings, and empty to train."""
    overrides = with_last_named(overrides)
    single = None if multirun else single_run(overrides, sources)
    if single and shown:
        _show(single, shown)
    elif single:
        config = single.checked()
        from evorun.runs import training

        training.train(config, single.chosen(), out, display.for_run(), trust)
    elif shown:
        sweep = Multirun(overrides, sources)
        for number, lines in enumerate(sweep.known_jobs()):
            print(f"--- # {json.dumps(' '.join(lines))}")
            _show(sweep.recipe.draft(number, lines), shown)
    else:
        from evorun.runs import sweeps

        with _sweep_report() as on_start:
            sweeps.sweep(Multirun(overrides, sources), out, display.for_job, on_start, trust)


def _show(job: Draft, shown: str) -> None:
    config = job.checked()
    print(with_origins(config, job.preset + job.yours) if shown == "origins" else to_yaml(config), end="")


def resume(path: Path, overrides: list[str], trust: bool) -> None:
    from evorun.runs import sweeps, training

    path, settings = named(path), single_run_settings(overrides)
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
