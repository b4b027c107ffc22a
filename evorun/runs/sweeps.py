"""Sweeps. Every job's folder and configuration exist before the first starts, so any can be resumed."""

import contextlib
import json
import logging
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from evorun.config import multirun
from evorun.config.compose import compose
from evorun.config.files import to_yaml
from evorun.config.overrides import Setting, expand_sweep, is_for_hydra, parse_override, single_run_settings
from evorun.config.schema import Config
from evorun.runs import training
from evorun.runs.folder import (
    SWEEP_FILE,
    RunFolder,
    is_sweep,
    job_titles,
    locked,
    new_folder,
    refuse_occupied,
)
from evorun.runs.progress import Reporter
from evorun.support import interrupts
from evorun.support.errors import RunError, UsageError
from evorun.support.files import write_atomically
from evorun.support.threads import usable_cores

MakeReporter = Callable[[str, bool], Reporter]  # from a job's title, and whether others run beside it
_SAVING_SECONDS = 30
_in_a_job = threading.Lock()
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Jobs:
    """Runs a job by its number, in whichever process the launcher has put it."""

    path: Path
    titles: list[str]
    make_reporter: MakeReporter
    simultaneous: int = 1
    launcher_pid: int = 0

    def __call__(self, number: int) -> None:
        if self.launcher_pid == os.getppid():
            interrupts.listen()
            _stop_with(self.launcher_pid)
        interrupts.check()
        title = f"job {number} ({self.titles[number]})" if self.titles[number] else f"job {number}"
        reporter = self.make_reporter(title, self.simultaneous > 1)
        folder, cores = RunFolder(self.path / str(number)), max(1, usable_cores() // self.simultaneous)
        try:
            with _in_a_job:
                training.resume(folder.path, [], reporter, cores)
        except Exception as error:
            expected = isinstance(error, UsageError | RunError)
            _log.error("%s failed: %s", title, error if expected else traceback.format_exc())
            if folder.is_run() and folder.read_summary()["status"] == "pending":
                folder.write_summary({"status": "failed", "score": None, "error": str(error)})


def sweep(
    from_file: list[Setting],
    texts: list[str],
    out: Path | None,
    make_reporter: MakeReporter,
    on_start: Callable[[Path], None],
) -> None:
    overrides = [parse_override(text, sweeping=True) for text in texts]
    for_hydra = [override for override in overrides if is_for_hydra(override)]
    # As in a single run, the last value given for a key is the one that counts.
    for_jobs = list({o.key_or_group: o for o in overrides if not is_for_hydra(o)}.values())
    jobs = expand_sweep(for_jobs)
    simultaneous = min(multirun.simultaneous_jobs(for_hydra, usable_cores()), len(jobs))
    configs = [compose(from_file, single_run_settings(job)) for job in jobs]
    if out and training.was_requeued() and is_sweep(out):
        resume_sweep(out, [], make_reporter, on_start)
        return
    if out:
        refuse_occupied(out)
        for number in range(len(jobs)):
            refuse_occupied(out / str(number))
    _refuse_if_none_can_start(configs)

    titles = [" ".join(text for text, o in zip(job, for_jobs, strict=True) if o.is_sweep_override()) for job in jobs]
    path = new_folder(out, f"sweep-{training.label(configs[0])}")
    with locked(path):
        with interrupts.deferred():
            refuse_occupied(path)
            for number, config in enumerate(configs):
                RunFolder(path / str(number)).claim(to_yaml(config))
            write_atomically(path / SWEEP_FILE, json.dumps({"overrides": texts, "jobs": titles}, indent=2).encode())
        on_start(path)
        if simultaneous > 1:
            interrupts.listen(before_raising=lambda number: _stop_jobs(number, path, len(jobs)))
        run_job = _Jobs(path, titles, make_reporter, simultaneous, os.getpid())
        multirun.launch(for_jobs, for_hydra, path, run_job)


def resume_sweep(
    path: Path, overrides: list[Setting], make_reporter: MakeReporter, on_start: Callable[[Path], None]
) -> None:
    """Finish the unfinished jobs, one after another."""
    titles = job_titles(path)
    folders = [RunFolder(path / str(number)) for number in range(len(titles))]
    with locked(path):
        # Saved for all jobs first, so that a refusal changes nothing and an interruption forgets nothing.
        changed = {f: training.resumed_config(f, overrides) for f in folders if overrides and f.is_run()}
        for folder, config in changed.items():
            with locked(folder.path):
                folder.write_config(to_yaml(config))
        on_start(path)
        run_job = _Jobs(path, titles, make_reporter)
        for number in range(len(titles)):
            run_job(number)


def _refuse_if_none_can_start(configs: list[Config]) -> None:
    refusals = []
    logging.disable(logging.INFO)  # each job gives its own notes
    try:
        for config in configs:
            try:
                training.fresh_learner(config, workers=1)[0].close()
                return
            except UsageError as refusal:
                refusals.append(refusal)
    finally:
        logging.disable(logging.NOTSET)
    raise refusals[0]


def _stop_jobs(signal_number: int, path: Path, count: int) -> None:
    """Pass a signal on and let the jobs save: the launcher kills them as soon as it learns of it."""
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            child.send_signal(signal_number)
    deadline = time.monotonic() + _SAVING_SECONDS
    folders = [RunFolder(path / str(number)) for number in range(count)]
    while time.monotonic() < deadline and any(folder.is_being_written() for folder in folders):
        time.sleep(0.05)


def _stop_with(launcher_pid: int) -> None:
    """If the launcher is killed, save and exit instead of living on as an orphan."""

    def watch() -> None:
        while os.getppid() == launcher_pid:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)
        _in_a_job.acquire(timeout=_SAVING_SECONDS)
        os._exit(1)

    if not any(thread.name == "launcher watch" for thread in threading.enumerate()):
        threading.Thread(target=watch, name="launcher watch", daemon=True).start()
