"""Each group's figures: its scores, how it stands to a baseline, and what it took to reach a return."""

import logging
import math
import statistics as plain
from typing import Any

import numpy as np

from evorun.reports import statistics
from evorun.reports.groups import Group, by_environment
from evorun.reports.labels import matching, no_such_group
from evorun.reports.series import series
from evorun.support.errors import UsageError

_log = logging.getLogger(__name__)


def figures(groups: list[Group], baseline: str | None, threshold: float | None) -> dict[Group, dict[str, Any]]:
    found = {group: _own(group) for group in groups}
    if baseline is not None:
        for group, other in _baselines(groups, baseline).items():
            found[group] |= _against(group, other)
    if threshold is not None:
        for group in groups:
            found[group] |= _until(group, threshold)
    return found


def _scores(group: Group) -> statistics.Values:
    return np.array([run["score"] for run in group.scored], float)


def _named(name: str, estimate: statistics.Estimate | None) -> dict[str, float | None]:
    keys = (name, f"{name}_low".removeprefix("iqm_"), f"{name}_high".removeprefix("iqm_"))
    return dict(zip(keys, [None] * 3 if estimate is None else map(float, estimate), strict=True))


def _own(group: Group) -> dict[str, Any]:
    runs, scores = group.scored, _scores(group)
    return {
        "label": group.label,
        "env": group.settings.get("env.id"),
        "runs": len(runs),
        **_named("iqm", statistics.interquartile_mean(scores) if runs else None),
        **_named("median", statistics.median(scores) if runs else None),
        **{key: plain.fmean(run[key] for run in runs) if runs else None for key in ("env_steps", "seconds")},
        "seeds": [run["seed"] for run in runs],
        "scores": scores.tolist(),
        "left_out": dict(group.left_out),
    }


def _baselines(groups: list[Group], pattern: str) -> dict[Group, Group | None]:
    """Each environment has its own."""
    found, lacking = dict[Group, Group | None](), []
    for members in by_environment(groups):
        named = matching(members, pattern)
        if len(named := [group for group in named if group.scored] or named) > 1:
            raise UsageError(
                f"--baseline {pattern} names both {named[0].short_label} and {named[1].short_label}. "
                "Give one's whole label."
            )
        found |= dict.fromkeys(members, named[0] if named else None)
        lacking += [members[0].title] * (not (named and named[0].scored))
    if not any(found.values()):
        raise no_such_group("--baseline", pattern, groups)
    for title in lacking:
        _log.warning("%s has no scores of the baseline %s.", title, pattern)
    return found


def _against(group: Group, baseline: Group | None) -> dict[str, Any]:
    if not (baseline and baseline.scored and group.scored) or group is baseline:
        return {"baseline": baseline and baseline.label} | _named("difference", None) | _named("improvement", None)
    scores = _scores(group), _scores(baseline)
    found = _named("difference", statistics.difference(*scores)) | _named(
        "improvement", statistics.improvement(*scores)
    )
    has_spread = min(map(len, scores)) > 1  # one seed says nothing of its own luck
    return {"baseline": baseline.label} | {
        key: value if has_spread or "_" not in key else None for key, value in found.items()
    }


def _until(group: Group, threshold: float) -> dict[str, Any]:
    """Medians, in which a run that never gets there counts as the slowest."""
    firsts = []
    for run in group.scored:
        points = series(run, "eval_return")
        firsts.append(next((point for point in points or () if point["eval_return"] >= threshold), None))
    found: dict[str, Any] = {"reached": sum(map(bool, firsts))}
    for name, key in (("steps", "env_steps"), ("seconds", "seconds")):
        middle = plain.median([point[key] if point else math.inf for point in firsts] or [math.inf])
        found[f"{name}_to_threshold"] = middle if middle < math.inf else None
    return found
