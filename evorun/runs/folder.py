"""A run's folder, and the text files in it."""

import itertools
import json
import math
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import filelock

from evorun.config.migrations import migrated
from evorun.config.yaml_files import read_yaml
from evorun.runs.summary import read_summary
from evorun.support.errors import UsageError
from evorun.support.files import PARTIAL_FILES, write_atomically
from evorun.support.reading import read_json, read_text

DEFAULT_ROOT = Path("runs")
SWEEP_FILE, _TITLE_FILE, _ORIGIN_FILE = "sweep.json", "overrides.txt", "origin.json"
_OWN_NAMES = ("config.yaml", "metrics.jsonl", "summary.json", "checkpoints", _ORIGIN_FILE, SWEEP_FILE)
_STRICT = json.JSONEncoder(allow_nan=False, check_circular=False)
_LOCK_WAIT_SECONDS = 0.5  # `list` holds the lock for a moment to see whether a run is alive


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON, which has no NaN or infinity: those become null."""

    def finite(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: finite(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return [finite(inner) for inner in item]
        if hasattr(item, "tolist"):  # from NumPy or torch
            return finite(item.tolist())
        return None if isinstance(item, float) and not math.isfinite(item) else item

    try:
        return _STRICT.encode(value) if indent is None else json.dumps(finite(value), indent=indent)
    except (TypeError, ValueError):  # most rows of metrics need no such pass
        return json.dumps(finite(value))


def is_sweep(path: Path) -> bool:
    return (path / SWEEP_FILE).is_file()


def job_folders(sweep: Path) -> "list[RunFolder]":
    """The numbered ones, and those that `hydra.sweep.subdir` has named. A sweep inside it keeps its own."""
    found = {path for path in sweep.glob("*") if path.name.isdecimal() and path.is_dir()}
    for title in sweep.rglob(f"*/{_TITLE_FILE}"):
        if not any(is_sweep(sweep / parent) for parent in title.relative_to(sweep).parents[:-1]):
            found.difference_update(title.parents)
            found.add(title.parent)
    return [RunFolder(path) for path in sorted(found, key=natural_order)]


def natural_order(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]


def refuse_occupied(path: Path) -> None:
    if is_sweep(path) or RunFolder(path).is_run():
        raise UsageError(f"{path} already holds a run or sweep. Choose another --out, or go on with evorun resume.")
    for name in _OWN_NAMES:
        if os.path.lexists(path / name) and not _is_empty_folder(path / name):  # as a failed start may leave one
            raise UsageError(f"{path} already holds a {name}, which a run would overwrite. Choose another --out.")


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def new_folder(out: Path | None, label: str) -> Path:
    """Make `out`, or else a readable name under runs/ that no simultaneous launch can get too."""
    stem = re.sub(r"[^\w.-]+", "-", label)[:60].lstrip(".-") + time.strftime("-%Y%m%d-%H%M%S")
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
        for partial in (*path.glob(PARTIAL_FILES), *path.glob(f"checkpoints/{PARTIAL_FILES}")):
            partial.unlink()
        yield
    finally:
        lock.release()


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.yaml"
        self.metrics_file = path / "metrics.jsonl"
        self.summary_file = path / "summary.json"
        self._title_file = path / _TITLE_FILE
        self._origin_file = path / _ORIGIN_FILE
        self.checkpoints = path / "checkpoints"

    @classmethod
    def existing(cls, path: Path) -> "RunFolder":
        if is_sweep(path):
            example = next((f", such as {job.path}" for job in job_folders(path)), "")
            raise UsageError(f"{path} is a sweep. Name one of its jobs{example}.")
        if not cls(path).is_run():
            raise UsageError(f"{path} is not a run's folder. evorun list shows the runs.")
        return cls(path)

    def is_run(self) -> bool:
        if self.config_file.is_file():  # an archive or git may have dropped a waiting job's empty `checkpoints`
            return self.checkpoints.is_dir() or self.summary_file.is_file() or self._title_file.is_file()
        return any(self.checkpoints.glob("generation-*.pt")) or (self.checkpoints / "best.pt").is_file()

    def discard_if_never_begun(self) -> None:
        """For the job of a sweep that was killed while it made its folders."""
        inside = {path for path in self.path.iterdir() if not path.match(PARTIAL_FILES) and not _is_empty_folder(path)}
        if not inside or (self._title_file in inside <= {self._title_file, self.config_file, self._origin_file}):
            shutil.rmtree(self.path)

    def claim(self, config_text: str, chosen: dict[str, Any], started: datetime | None = None) -> None:
        """Make this folder a run's. Hold its lock, or its sweep's. `chosen` is what its user has set."""
        refuse_occupied(self.path)
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        self.write_config(config_text)
        origin = {"started": (started or datetime.now(UTC)).isoformat(), "chosen": chosen}
        write_atomically(self._origin_file, (to_json(origin, indent=2) + "\n").encode())

    def read_origin(self) -> tuple[datetime | None, dict[str, Any]]:
        """When it was started, and what its user has set. A run from 0.1.0 has only its files' dates."""
        with suppress(UsageError, LookupError, TypeError, ValueError, OverflowError):
            origin = read_json(self._origin_file)
            return datetime.fromisoformat(origin["started"]).astimezone(), dict(origin["chosen"])
        for file in (self.config_file, self.path):
            with suppress(OSError, ValueError, OverflowError):
                return datetime.fromtimestamp(file.stat().st_mtime).astimezone(), {}
        return None, {}

    def read_config(self) -> dict[str, Any]:
        """In today's format. If config.yaml is gone or empty, it is the last checkpoint's copy."""
        if os.path.lexists(self.config_file) and (written := read_yaml(self.config_file)):
            return migrated(written)
        from evorun.config.interpolation import escaped  # these import too much for a listing of ordinary runs
        from evorun.runs import checkpoints

        if not (saved := checkpoints.latest(self.checkpoints)):
            raise UsageError(f"{self.path} has neither a config.yaml nor a checkpoint.")
        return dict(escaped(saved["config"]))

    def write_config(self, text: str) -> None:
        write_atomically(self.config_file, text.encode())

    def write_title(self, title: str) -> None:
        """For a sweep's job, the overrides that set it apart."""
        self.path.mkdir(parents=True, exist_ok=True)
        write_atomically(self._title_file, f"{title}\n".encode())

    def read_title(self) -> str:
        with suppress(UsageError):
            return read_text(self._title_file).strip()
        return ""

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_atomically(self.summary_file, (to_json(summary, indent=2) + "\n").encode())

    def read_summary(self) -> dict[str, Any]:
        return read_summary(self.summary_file)

    def is_being_written(self) -> bool:
        try:
            with filelock.FileLock(self.path / ".lock", blocking=False):
                return False
        except OSError:  # held, or not ours to test
            return True
