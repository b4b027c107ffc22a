"""Finding runs and summing each up, without importing what they name."""

import math
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from evorun.runs.folder import DEFAULT_ROOT, RunFolder, is_sweep, natural_order
from evorun.support.errors import RunError, UsageError

_NAMES = {"env": ("name", "id"), "strategy": ("name",), "policy": ("name",), "optimizer": ("name",)}
_FROM_CONFIG = ("env", "method", "seed", "name", "tags", "config")
_SECTIONS = ("env", "strategy", "policy", "rollout", "schedule", "eval", "stop")


def find_runs(root: Path) -> Iterator[RunFolder]:
    if RunFolder(root).is_run() or RunFolder(root).read_title():  # a trial may fail before it has a configuration
        yield RunFolder(root)
        return
    try:
        inside = [path for path in root.iterdir() if path.is_dir() and not path.name.startswith(".")]
    except OSError:
        return
    for path in sorted(inside, key=natural_order):
        if RunFolder(path).is_run() or not path.is_symlink():
            yield from find_runs(path)


def newest_first(runs: Iterable[RunFolder]) -> list[dict[str, Any]]:
    """Described. A sweep's jobs have one date, and keep their order."""
    return sorted(map(describe_run, runs), key=lambda run: -run["started"].timestamp() if run["started"] else math.inf)


def named(path: str | PathLike[str]) -> Path:
    """`last` stands for the newest run under runs/, or the sweep that it is in, unless there is such a path."""
    if Path(path) != Path("last") or Path(path).exists():
        return Path(path)
    dates = {run.path: started for run in find_runs(DEFAULT_ROOT) if (started := run.read_origin()[0])}
    if not dates:
        raise UsageError(
            f"last stands for the newest run under {DEFAULT_ROOT}/, and there is none. Name a run's folder."
        )
    newest = max(dates, key=dates.__getitem__)
    return next(filter(is_sweep, newest.parents), newest)


def with_last_named(overrides: Iterable[str]) -> list[str]:
    """Before a new run has a folder, and would be the last itself."""
    pairs = [text.partition("=") for text in overrides]
    return [
        f"{key}={named(value)}"
        if value == "last" and key.lstrip("+") in ("init_from", "env.opponent")
        else key + sign + value
        for key, sign, value in pairs
    ]


def describe_run(folder: RunFolder) -> dict[str, Any]:
    """Its summary and main settings. A run that says `running` with nobody writing it is `killed`."""
    entry = {key: value for key, value in folder.read_summary().items() if key not in _FROM_CONFIG}
    entry["path"], (entry["started"], entry["chosen"]) = folder.path, folder.read_origin()
    if entry["status"] == "running" and not folder.is_being_written():
        entry["status"] = folder.read_summary()["status"].replace("running", "killed")
    try:
        config = folder.read_config()
    except (UsageError, RunError, OSError):
        config = {}
    if _is_sound(config):
        method = [config[group]["name"] for group in ("strategy", "optimizer") if config[group]]
        entry.update(env=config["env"]["id"], method="/".join(method), seed=config["seed"], config=config)
        entry.update(name=config.get("name"), tags=config.get("tags", []))
    elif entry["status"] != "failed":
        entry["status"] = "damaged"
    return entry


def _is_sound(config: dict[str, Any]) -> bool:
    """Enough to list and compare it. The whole schema would take longer to import than `list` takes."""
    sections = [*_SECTIONS, *(["optimizer"] if config.get("optimizer", {}) is not None else [])]
    return (
        all(isinstance(config.get(section), dict) for section in sections)
        and all(isinstance(config[section].get(key), str) for section in sections for key in _NAMES.get(section, ()))
        and type(config.get("seed")) is int
        and isinstance(config.get("name"), str | None)
        and isinstance(tags := config.get("tags", []), list)
        and all(isinstance(tag, str) for tag in tags)
    )
