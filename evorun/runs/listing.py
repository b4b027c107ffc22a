"""Finding runs and summing each up, without loading checkpoints or importing what they name."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from evorun.config.migrations import migrated
from evorun.runs.folder import RunFolder


def find_runs(root: Path) -> Iterator[RunFolder]:
    if RunFolder(root).is_run() or RunFolder(root).read_title():  # a trial may fail before it has a configuration
        yield RunFolder(root)
        return
    try:
        inside = [path for path in root.iterdir() if path.is_dir() and not path.name.startswith(".")]
    except PermissionError:
        return
    for path in sorted(inside, key=_natural_order):
        if RunFolder(path).is_run() or not path.is_symlink():
            yield from find_runs(path)


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]


def describe_run(folder: RunFolder) -> dict[str, Any]:
    """Its summary and main settings. A run that says `running` with nobody writing it is `killed`."""
    entry = {**folder.read_summary(), "path": folder.path}
    if entry["status"] == "running" and not folder.is_being_written():
        entry["status"] = folder.read_summary()["status"].replace("running", "killed")
    try:
        config = migrated(yaml.load(folder.config_file.read_bytes(), yaml.CSafeLoader))
        method = [config[group]["name"] for group in ("strategy", "optimizer") if config[group]]
        entry.update(env=config["env"]["id"], method="/".join(method), seed=config["seed"], config=config)
    except (OSError, yaml.YAMLError, LookupError, TypeError):
        entry["status"] = "failed" if entry["status"] == "failed" else "damaged"
    return entry
