"""Groups runs that differ only by seed. It reads text files only, and imports nothing that a run names."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from evorun.reports import statistics
from evorun.runs.listing import describe_run, find_runs
from evorun.support.errors import UsageError
from evorun.support.nested import leaves

_CHOSEN_BY_NAME = ("strategy", "optimizer", "policy")
_NO_EFFECT_ON_SCORES = (
    "seed",
    "workers",
    "device",
    "cluster.",
    "checkpoint.",
    "import_from",
    "tensorboard",
    "format_version",
)


@dataclass
class Group:
    settings: dict[str, str]
    scored: list[dict[str, Any]] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # by why: a status, "no score" or "repeated seed"
    label: str = ""

    @property
    def environment(self) -> tuple[tuple[str, str], ...]:
        """Scores of different ones are never pooled, nor drawn on one axis."""
        return tuple(item for item in self.settings.items() if item[0].startswith("env.") and item[0] != "env.name")

    @property
    def title(self) -> str:
        opponent = self.settings.get("env.opponent")
        return self.settings.get("env.id", "unreadable") + (f" against {opponent}" if opponent else "")

    def figures(self) -> dict[str, Any]:
        numbers: dict[str, Any] = dict.fromkeys(
            ("iqm", "low", "high", "median", "median_low", "median_high", "env_steps", "seconds")
        )
        if self.scored:
            scores = np.array([run["score"] for run in self.scored], float)
            estimates = (*statistics.interquartile_mean(scores), *statistics.median(scores))
            costs = (fmean(run[key] for run in self.scored) for key in ("env_steps", "seconds"))
            numbers = dict(zip(numbers, [*np.array(estimates).tolist(), *costs], strict=True))
        names = {"label": self.label, "env": self.settings.get("env.id"), "runs": len(self.scored)}
        return {**names, **numbers, "left_out": dict(self.left_out)}


def compare(paths: list[Path]) -> list[Group]:
    """Sorted by environment, and otherwise in the order found."""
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
        key = json.dumps(settings, sort_keys=True)
        group = groups.setdefault(key, Group(settings))
        if run["status"] != "finished" or run.get("score") is None:
            group.left_out[run["status"].replace("finished", "no score")] += 1
        elif (key, run["seed"]) in seeds_seen:  # the same bits again would only narrow the interval
            group.left_out["repeated seed"] += 1
        else:
            seeds_seen.add((key, run["seed"]))
            group.scored.append(run)

    by_task = defaultdict(list)
    for group in groups.values():
        by_task[group.settings.get("env.id") or str(group.settings)].append(group)
    for siblings in by_task.values():
        _label(siblings, name_task=len(by_task) > 1)
    return [group for siblings in by_task.values() for group in siblings]


def by_environment(groups: list[Group]) -> list[list[Group]]:
    sorted_out = defaultdict(list)
    for group in groups:
        sorted_out[group.environment].append(group)
    return list(sorted_out.values())


def _settings(config: dict[str, Any]) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)
        for key, value in leaves(config)
        if not key.startswith(_NO_EFFECT_ON_SCORES) and value is not None and value != {}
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


def _label(groups: list[Group], name_task: bool) -> None:
    """Choosing another strategy, say, changes all its options; they are shown only where they differ within one."""
    keys = list(dict.fromkeys(key for group in groups for key in group.settings))
    keys.sort(key=lambda key: not key.endswith(".name"))
    values: dict[tuple[str, str | None], set[str | None]] = defaultdict(set)
    for group in groups:
        for key in keys:
            values[key, _choice_behind(key, group)].add(group.settings.get(key))
    for group in groups:
        settings = group.settings
        if "unreadable" in settings:
            group.label = settings["unreadable"]
            continue
        shown = [key for key in keys if len(values[key, _choice_behind(key, group)]) > 1] or ["strategy.name"]
        if name_task or len(groups) == 1:
            shown = ["env.id" if settings["env.name"] in ("gym", "game") else "env.name", *shown]
        shown = [key for key in dict.fromkeys(shown) if key in settings or not key.endswith(".name")]
        group.label = " ".join(f"{key.removesuffix('.name')}={settings.get(key, 'null')}" for key in shown)


def _choice_behind(key: str, group: Group) -> str | None:
    section, _, option = key.partition(".")
    return group.settings.get(f"{section}.name") if section in _CHOSEN_BY_NAME and option != "name" else None
