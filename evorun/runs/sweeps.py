"""Sweeps. In a grid, every job's folder and configuration exist before the first starts, so any can be resumed."""

import contextlib
import json
import logging
import os
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import psutil

from evorun.compute import interrupts
from evorun.compute.placement import Compute
from evorun.compute.threads import usable_cores
from evorun.config.files import Setting
from evorun.config.multirun import Multirun
from evorun.config.resuming import PLACEMENT, REPORTING
from evorun.config.schema import Config
from evorun.config.showing import to_yaml
from evorun.runs import checkpoints, training
from evorun.runs.folder import SWEEP_FILE, RunFolder, is_sweep, job_folders, locked, new_folder, refuse_occupied
from evorun.runs.jobs import SAVING_SECONDS, Jobs, MakeReporter, tie_joblib_to_this_process
from evorun.runs.trust import Untrusted, remember_own
from evorun.support.errors import RunError, UsageError
from evorun.support.files import write_atomically

_WHERE = (*PLACEMENT, *REPORTING, "import_from")  # a finished job need not run again for these


def sweep(
    multirun: Multirun, out: Path | None, make_reporter: MakeReporter, on_start: Callable[[Path], None], trust: bool
) -> None:
    known, recipe, configs, names, chosen = multirun.known_jobs(), multirun.recipe, [], [], []
    for number, overrides in enumerate(known):
        configs.append((job := recipe.draft(number, overrides)).checked())
        names.append(recipe.folder_name(number, job))
        chosen.append(job.chosen())
    around = {parent for name in names for parent in Path(name).parents[:-1]}
    names = [] if multirun.is_search else names
    _require_apart(names, around)
    for config in configs:
        remember_own(config)
    if out and training.was_requeued() and is_sweep(out):
        resume_sweep(out, [], make_reporter, on_start, trust)
        return
    for folder in [out, *(out / parent for parent in around)] if out else []:
        refuse_occupied(folder)  # a job inside another run or sweep would never be found
    _refuse_if_none_can_start(list(map(_on_this_cpu, configs)) if multirun.runs_elsewhere else configs, trust)

    path = new_folder(out, f"sweep-{training.label(configs[0])}")
    swept = tuple(override.get_key_element() for override in multirun.for_jobs if override.is_sweep_override())
    simultaneous = multirun.simultaneous_jobs(len(configs), usable_cores())
    launcher_pid = None if multirun.runs_elsewhere else os.getpid()
    jobs = Jobs(path, make_reporter, trust, recipe, tuple(names), swept, simultaneous, launcher_pid)
    if multirun.launcher == "JoblibLauncher":
        tie_joblib_to_this_process()
    with locked(path):
        with interrupts.deferred():
            refuse_occupied(path)
            planned = {path / name for name in names}
            for folder in {*planned, *(folder.path for folder in job_folders(path))}:
                if folder.is_dir() and (folder in planned or folder.name.isdecimal()):
                    RunFolder(folder).discard_if_never_begun()
                refuse_occupied(folder)
            started = datetime.now(UTC)
            for name, overrides, config, choices in zip(names, known, configs, chosen, strict=False):
                RunFolder(path / name).write_title(jobs.title(overrides))
                RunFolder(path / name).claim(to_yaml(config), choices, started)
            write_atomically(path / SWEEP_FILE, json.dumps({"overrides": multirun.lines}, indent=2).encode())
        on_start(path)
        if simultaneous > 1:
            interrupts.listen(before_raising=lambda number: _stop_jobs(number, path))
        multirun.launch(path, jobs)


def resume_sweep(
    path: Path, overrides: list[Setting], make_reporter: MakeReporter, on_start: Callable[[Path], None], trust: bool
) -> None:
    """Finish the unfinished jobs, one after another."""
    folders = job_folders(path)
    with locked(path):
        for folder in folders:
            _require_trusted(folder, overrides, trust)
        # Saved for all jobs first, so that a refusal changes nothing and an interruption forgets nothing.
        changed = {f: training.resumed_config(f, overrides, trust) for f in folders if overrides and f.is_run()}
        if changed and any(key.startswith(PLACEMENT) for key, *_ in overrides):
            Compute(next(iter(changed.values())), workers=1).require_reachable()
        for folder, config in changed.items():
            with locked(folder.path):
                summary = folder.read_summary()
                is_new = config != training.resumed_config(
                    folder, [s for s in overrides if s.key.startswith(_WHERE)], trust
                )
                if summary["status"] == "finished" and is_new:
                    folder.write_summary({**summary, "status": "interrupted", "score": None})  # until it is run again
                folder.write_config(to_yaml(config))
        on_start(path)
        for folder in folders:
            Jobs(path, make_reporter, trust).run(folder)


def _require_apart(names: list[str], around: set[Path]) -> None:
    uses = Counter([*names, *map(str, around)])
    if shared := next((name for name in names if uses[name] > 1), None):
        raise UsageError(f"hydra.sweep.subdir puts several jobs in {shared}. Add ${{hydra.job.num}} to it.")


def _require_trusted(job: RunFolder, overrides: list[Setting], trust: bool) -> None:
    """Before any job runs. Whatever else is wrong with one is that job's own failure."""
    try:
        training.resumed_config(job, overrides, trust, checkpoints.latest(job.checkpoints))
    except Untrusted:
        raise
    except (UsageError, RunError):
        pass


def _on_this_cpu(config: Config) -> Config:
    """A login node has neither the jobs' GPUs nor their place in a Ray cluster."""
    local = config.cluster.model_copy(update={"name": "local", "address": None})
    return config.model_copy(update={"device": "cpu", "cluster": local})


def _refuse_if_none_can_start(configs: list[Config], trust: bool) -> None:
    refusals = []
    logging.disable(logging.WARNING)  # each job gives its own notes
    try:
        for config in configs:
            try:
                training.fresh_learner(config, 1, trust)[0].close()
                return
            except Untrusted:
                raise
            except Exception as refusal:
                refusals.append(refusal)
    finally:
        logging.disable(logging.NOTSET)
    raise refusals[0]


def _stop_jobs(signal_number: int, path: Path) -> None:
    """Pass a signal on and let the jobs save: the launcher kills them as soon as it learns of it."""
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            child.send_signal(signal_number)
    deadline = time.monotonic() + SAVING_SECONDS
    while time.monotonic() < deadline and any(folder.is_being_written() for folder in job_folders(path)):
        time.sleep(0.05)
