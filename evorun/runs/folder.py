"""A run's folder, and the text files in it."""

import itertools
import json
import math
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from evorun.support.errors import UsageError
from evorun.support.files import write_atomically

DEFAULT_ROOT = Path("runs")
SWEEP_FILE = "sweep.json"
_OWN_NAMES = ("config.yaml", "metrics.jsonl", "summary.json", "checkpoints", SWEEP_FILE)
_LOCK_WAIT_SECONDS = 0.5  # `list` holds the lock for a moment to see whether a run is alive


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON, which has no NaN or infinity: those become null."""

    def finite(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: finite(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return [finite(inner) for inner in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(finite(value), indent=indent)


def is_sweep(path: Path) -> bool:
    return (path / SWEEP_FILE).is_file()


def job_folders(sweep: Path) -> "list[RunFolder]":
    numbered = [path for path in sweep.glob("*") if path.name.isdecimal() and path.is_dir()]
    return [RunFolder(path) for path in sorted(numbered, key=lambda path: int(path.name))]


def refuse_occupied(path: Path) -> None:
    if taken := next((name for name in _OWN_NAMES if os.path.lexists(path / name)), None):
        raise UsageError(
            f"{path} already holds a run or sweep ({taken}). Choose another --out, or go on with evorun resume."
        )


def new_folder(out: Path | None, label: str) -> Path:
    """Make `out`, or else a readable name under runs/ that no simultaneous launch can get too."""
    stem = re.sub(r"[^\w.-]+", "-", label) + time.strftime("-%Y%m%d-%H%M%S")
    try:
        if out:
            out.mkdir(parents=True, exist_ok=True)
            return out
        DEFAULT_ROOT.mkdir(exist_ok=True)
        for attempt in itertools.count(1):
            path = DEFAULT_ROOT / (stem if attempt == 1 else f"{stem}-{attempt}")
            try:
                path.mkdir()
                break
            except FileExistsError:
                continue
    except OSError as error:
        raise UsageError(f"Cannot make {error.filename}: {error.strerror}. Choose another --out.") from error
    return path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only writer of a folder. The system frees the lock if this process is killed."""
    lock = filelock.FileLock(path / ".lock")
    try:
        lock.acquire(_LOCK_WAIT_SECONDS)
    except filelock.Timeout:
        raise UsageError(f"Another process is writing to {path}. Wait for it to end, or stop it.") from None
    except OSError as error:
        raise UsageError(f"Cannot write to {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.yaml"
        self.metrics_file = path / "metrics.jsonl"
        self.summary_file = path / "summary.json"
        self._title_file = path / "overrides.txt"
        self.checkpoints = path / "checkpoints"

    @classmethod
    def existing(cls, path: Path) -> "RunFolder":
        if is_sweep(path):
            raise UsageError(f"{path} is a sweep. Name one of its jobs, such as {path / '0'}.")
        if not cls(path).is_run():
            raise UsageError(f"{path} is not a run's folder. evorun list shows the runs.")
        return cls(path)

    def is_run(self) -> bool:
        return self.config_file.is_file() and (self.checkpoints.is_dir() or self.summary_file.is_file())

    def claim(self, config_text: str) -> None:
        """Make this folder a run's. Hold its lock, or its sweep's."""
        refuse_occupied(self.path)
        self.checkpoints.mkdir(parents=True)
        self.write_config(config_text)

    def write_config(self, text: str) -> None:
        write_atomically(self.config_file, text.encode())

    def write_title(self, title: str) -> None:
        """For a sweep's job, the overrides that set it apart."""
        self.path.mkdir(exist_ok=True)
        write_atomically(self._title_file, f"{title}\n".encode())

    def read_title(self) -> str:
        return self._title_file.read_text("utf-8", "replace").strip() if self._title_file.is_file() else ""

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_atomically(self.summary_file, (to_json(summary, indent=2) + "\n").encode())

    def read_summary(self) -> dict[str, Any]:
        """With the status `pending` for a run that has not begun, and `damaged` for an unreadable file."""
        try:
            summary = json.loads(self.summary_file.read_bytes())
        except FileNotFoundError:
            return {"status": "pending"}
        except (OSError, ValueError):
            summary = None
        return summary if isinstance(summary, dict) and "status" in summary else {"status": "damaged"}

    def is_being_written(self) -> bool:
        try:
            with filelock.FileLock(self.path / ".lock", blocking=False):
                return False
        except OSError:  # held, or not ours to test
            return True


class MetricsLog:
    """Appends rows to metrics.jsonl, after dropping those that the checkpoint in use does not cover."""

    def __init__(self, path: Path, generations_done: int) -> None:
        path.touch()
        with path.open("rb") as file:
            rows = itertools.islice(file, generations_done)
            end = sum(len(row) for row in rows if row.endswith(b"\n"))
        os.truncate(path, end)
        self._file = path.open("ab", buffering=0)

    def append(self, row: dict[str, Any]) -> None:
        line = (to_json(row) + "\n").encode()
        while line:  # a nearly full disk takes part of a row, and fails on the rest
            line = line[self._file.write(line) :]

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
