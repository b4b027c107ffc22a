"""Finding runs and summing each up, without importing what they name."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evorun.runs.folder import RunFolder, natural_order
from evorun.support.errors import RunError, UsageError

_NAMES = {"env": ("name", "id"), "strategy": ("name",), "policy": ("name",), "optimizer": ("name",)}
_FROM_CONFIG = ("env", "method", "seed", "config")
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


def describe_run(folder: RunFolder) -> dict[str, Any]:
    """Its summary and main settings. A run that says `running` with nobody writing it is `killed`."""
    entry = {key: value for key, value in folder.read_summary().items() if key not in _FROM_CONFIG}
    entry["path"] = folder.path
    if entry["status"] == "running" and not folder.is_being_written():
        entry["status"] = folder.read_summary()["status"].replace("running", "killed")
    try:
        config = folder.read_config()
    except (UsageError, RunError, OSError):
        config = {}
    if _is_sound(config):
        method = [config[group]["name"] for group in ("strategy", "optimizer") if config[group]]
        entry.update(env=config["env"]["id"], method="/".join(method), seed=config["seed"], config=config)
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
    )
