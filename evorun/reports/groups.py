"""Groups runs that differ only by seed. It reads text files only, and imports nothing that a run names."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evorun.runs.listing import describe_run, find_runs
from evorun.support.errors import UsageError
from evorun.support.nested import as_typed, leaves

_NO_EFFECT_ON_SCORES = (
    *("seed", "workers", "device", "cluster", "checkpoint", "import_from", "format_version"),
    *("name", "tags", "loggers", "tensorboard", "eval.score_seconds"),
)


@dataclass(eq=False)
class Group:
    settings: dict[str, str]
    scored: list[dict[str, Any]] = field(default_factory=list)
    unscored: list[dict[str, Any]] = field(default_factory=list)  # which may have a curve all the same
    left_out: Counter[str] = field(default_factory=Counter)  # by why: a status, "no score" or "repeated seed"
    label: str = ""  # among all groups
    short_label: str = ""  # among those with its environment
    former_labels: tuple[str, ...] = ()  # if the user has renamed it
    title: str = ""  # of its environment

    @property
    def environment(self) -> tuple[tuple[str, str], ...]:
        """Scores of different ones are never pooled, nor drawn on one axis."""
        return tuple(item for item in self.settings.items() if item[0].startswith("env.") and item[0] != "env.name")

    def chosen(self) -> dict[str, str]:
        """What the users of its runs have set, helper keys included, where they agree."""
        values = defaultdict(set)
        for run in self.scored + self.unscored:
            for key, value in run["chosen"].items():
                if _matters(key):
                    values[key].add(as_typed(value))
        return {
            key: self.settings.get(key, min(texts))
            for key, texts in values.items()
            if len(texts) == 1 or key in self.settings
        }


def groups_in(paths: list[Path]) -> list[Group]:
    """Sorted by task, and otherwise in the order found."""
    folders = {}
    for path in paths:
        found = list(find_runs(path)) if path.is_dir() else []
        if not found:
            raise UsageError(f"{path} holds no runs. evorun list shows the runs in a folder.")
        folders.update({folder.path.resolve(): folder for folder in found})

    groups: dict[str, Group] = {}
    seeds_seen = set()
    runs = [describe_run(folder) for folder in folders.values()]
    described = [_settings(run["config"]) if "config" in run else {"unreadable": str(run["path"])} for run in runs]
    _drop_needless_model_checksums(described)
    for run, settings in zip(runs, described, strict=True):
        if run.get("stopped_by") == "callback":  # short of the limits that its settings name
            settings["stopped_by"] = "callback"
    for run, settings in zip(runs, described, strict=True):
        key = json.dumps(settings, sort_keys=True)
        group = groups.setdefault(key, Group(settings))
        if run["status"] != "finished" or run.get("score") is None:
            group.left_out[run["status"].replace("finished", "no score")] += 1
            group.unscored.append(run)
        elif (key, run["seed"]) in seeds_seen:  # the same bits again would only narrow the interval
            group.left_out["repeated seed"] += 1
        else:
            seeds_seen.add((key, run["seed"]))
            group.scored.append(run)
    return [group for siblings in by_task(list(groups.values())) for group in siblings]


def by_task(groups: list[Group]) -> list[list[Group]]:
    return sorted_out(groups, lambda group: group.settings.get("env.id") or str(group.settings))


def by_environment(groups: list[Group]) -> list[list[Group]]:
    return sorted_out(groups, lambda group: frozenset(group.environment))


def sorted_out(groups: list[Group], key: Callable[[Group], Any]) -> list[list[Group]]:
    found = defaultdict(list)
    for group in groups:
        found[key(group)].append(group)
    return list(found.values())


def _matters(key: str) -> bool:
    return key not in _NO_EFFECT_ON_SCORES and key.partition(".")[0] not in _NO_EFFECT_ON_SCORES


def _settings(config: dict[str, Any]) -> dict[str, str]:
    return {
        key: as_typed(value) for key, value in leaves(config) if _matters(key) and value is not None and value != {}
    }


def _drop_needless_model_checksums(described: list[dict[str, str]]) -> None:
    """They only tell apart models with one top file, from one build of MuJoCo. Released runs have none."""
    checksums = defaultdict(set)
    for settings in described:
        if checksum := settings.get("env.model_checksum"):
            checksums[settings.get("env.xml_checksum"), checksum.rpartition("-")[0]].add(checksum)
    ambiguous = {top_file for (top_file, _), found in checksums.items() if len(found) > 1}
    for settings in described:
        if settings.get("env.xml_checksum") not in ambiguous:
            settings.pop("env.model_checksum", None)
