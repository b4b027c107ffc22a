"""Signals at random moments. Each chain of interrupted commands must end with an undisturbed run's bits."""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil
import torch

from benchmarks.harness import EVORUN, header, row
from evorun.compute.threads import usable_cores
from evorun.runs import checkpoints
from evorun.runs.folder import RunFolder, is_sweep
from evorun.runs.listing import find_runs
from evorun.support.nested import map_leaves

SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
SIGNALS_EACH = 200
_SWEEP = "-m env=pendulum seed=0,1,2 stop.generations=63 eval.score_episodes=20"
CASES = {
    "ES, compiled": "env=pendulum stop.generations=203",
    "GA, Gymnasium workers": "strategy=ga backend=gymnasium strategy.population=16 stop.generations=23 "
    "env.max_steps=100 eval.episodes=4 eval.score_episodes=200",
    "self-play with SWA": "env=tic_tac_toe env.opponent=random optimizer.swa=true strategy.games=32 "
    "strategy.simulations=8 eval.episodes=16 eval.score_episodes=48 stop.generations=12",
    "sweep": _SWEEP,
    "sweep with joblib": f"{_SWEEP} hydra/launcher=joblib hydra.launcher.n_jobs=2",
}
_COMMON = ("checkpoint.every_seconds=0.1", "workers=2")  # so that many signals land within a save
_PHASES = ("start-up", "training", "scoring")
_FAULTS = ("unequal", "unsaved", "orphans", "stray files", "bad exits")
_OWN_FILE = re.compile(
    r"\.lock|config\.yaml|metrics\.jsonl|summary\.json|origin\.json|overrides\.txt|sweep\.json|multirun\.yaml|"
    r"best\.pt|generation-\d+\.pt"
)
_PATIENCE_SECONDS = 60


def _outcome(path: Path) -> list[Any]:
    """All that must not depend on interruptions, with tensors as bytes."""
    found = []
    for run in find_runs(path):
        rows = [json.loads(line) for line in run.metrics_file.read_text().splitlines()]
        saved: list[Any] = [checkpoints.latest(run.checkpoints), checkpoints.read(run.checkpoints / checkpoints.BEST)]
        timed = [*rows, run.read_summary(), *(checkpoint["progress"] for checkpoint in saved)]
        found += [{**entry, "seconds": None} for entry in timed] + [checkpoint["learner"] for checkpoint in saved]
    return list(map_leaves(found, torch.Tensor, lambda tensor: tensor.numpy().tobytes()))


class _Chain:
    """One run or sweep in a folder of its own, taken to its end by as many commands as that needs."""

    def __init__(self, settings: str, folder: Path, counts: Counter[str]) -> None:
        self._settings, self._folder, self._counts = settings, folder, counts
        self.path, self._log = folder / "run", folder / "log"

    def command(self, number: signal.Signals | None = None, delay: float | None = None, to_group: bool = False) -> bool:
        """Train or resume, and send the signal unless that ends first. Returns whether it has finished."""
        begun = is_sweep(self.path) or RunFolder(self.path).is_run()
        arguments = ["resume", "run"] if begun else ["train", *self._settings.split(), *_COMMON, "--out", "run"]
        with self._log.open("wb") as log:
            process = subprocess.Popen([*EVORUN, *arguments], cwd=self._folder, stderr=log, start_new_session=True)
        try:
            process.wait(delay)
            expected = {0}
        except subprocess.TimeoutExpired:
            assert number
            self._counts.update(["signals", number.name, self._phase()])
            (os.killpg if to_group else os.kill)(process.pid, number)
            process.wait(_PATIENCE_SECONDS)
            expected = {0, 128 + number, -number}
        self._count("orphans", self._has_orphans())
        # Until Python has started, its own handler answers Ctrl-C, with a traceback and perhaps the code 1.
        if not (number == signal.SIGINT and delay and delay < 0.1):
            self._count("bad exits", process.returncode not in expected or b"Traceback" in self._log.read_bytes())
        self._count("unsaved", number != signal.SIGKILL and any(map(_is_unsaved, self._runs_begun())))
        return process.returncode == 0

    def _runs_begun(self) -> list[RunFolder]:
        """By the latest command, in which they have then trained."""
        jobs = re.findall(r"^(?:job (\d+).*: )?generation \d", self._log.read_text(), re.MULTILINE)
        return [RunFolder(self.path / job) for job in jobs]

    def _phase(self) -> str:
        for run in find_runs(self.path) if re.search("Training|Resuming", self._log.read_text()) else ():
            summary = run.read_summary()
            if summary["status"] == "running" and summary["generations"] == run.read_config()["stop"]["generations"]:
                return "scoring"
        return "training" if re.search("Training|Resuming", self._log.read_text()) else "start-up"

    def _has_orphans(self) -> bool:
        """Whether any process still works in this chain's folder after ten seconds."""
        for _ in range(200):
            if not any(process.info["cwd"] == str(self._folder) for process in psutil.process_iter(["cwd"])):
                return False
            time.sleep(0.05)
        return True

    def check_against(self, expected: list[Any]) -> None:
        self._counts["chains"] += 1
        self._count("unequal", _outcome(self.path) != expected)
        files = [file for file in self._folder.rglob("*") if file.is_file() and file != self._log]
        self._count("stray files", not all(_OWN_FILE.fullmatch(file.name) for file in files))

    def _count(self, fault: str, happened: bool) -> None:
        if happened:
            self._counts[fault] += 1
            print(f"{fault}: {self._settings}\n{self._log.read_text()}", flush=True)


def _is_unsaved(run: RunFolder) -> bool:
    saved = checkpoints.latest(run.checkpoints)
    return not saved or saved["progress"]["generation"] < run.metrics_file.read_bytes().count(b"\n")


def _soak(settings: str) -> Counter[str]:
    counts, generator = Counter[str](), random.Random(settings)
    with contextlib.ExitStack() as folders:

        def new_chain() -> _Chain:
            return _Chain(settings, Path(folders.enter_context(tempfile.TemporaryDirectory())).resolve(), counts)

        new_chain().command()  # which may have to compile
        undisturbed, started = new_chain(), time.monotonic()
        undisturbed.command()
        seconds, expected = time.monotonic() - started, _outcome(undisturbed.path)
        while counts["signals"] < SIGNALS_EACH:
            chain, finished = new_chain(), False
            while not finished:
                number, delay = SIGNALS[counts["signals"] % len(SIGNALS)], generator.uniform(0, seconds)
                if counts["signals"] < SIGNALS_EACH:
                    finished = chain.command(number, delay, to_group=generator.random() < 0.5)
                else:
                    finished = chain.command() or True
            chain.check_against(expected)
    return counts


def main() -> None:
    columns = ("signals", *(number.name for number in SIGNALS), *_PHASES, "chains", *_FAULTS)
    with ThreadPoolExecutor(usable_cores()) as threads:
        results = dict(zip(CASES, threads.map(_soak, CASES.values()), strict=True))
    header("Case", *columns)
    for name, counts in {**results, "all": sum(results.values(), Counter[str]())}.items():
        row(name, *(counts[column] for column in columns))
