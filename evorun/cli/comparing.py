"""What `compare` calls, and what it prints."""

from pathlib import Path
from typing import Any, NamedTuple

from evorun.cli import console, tables
from evorun.cli.console import count, duration, score
from evorun.reports import comparison, labels
from evorun.reports.formats import Sheet
from evorun.reports.groups import by_environment, groups_in
from evorun.runs.folder import to_json
from evorun.runs.listing import named
from evorun.support.errors import UsageError, suggestion

Figures = dict[str, Any]


class Picture(NamedTuple):
    file: Path
    metric: str
    axis: str


def compare(
    paths: list[Path],
    renamings: list[str],
    baseline: str | None,
    threshold: float | None,
    picture: Picture | None,
    columns: list[str],
    form: str,
) -> None:
    groups = groups_in(list(map(named, paths)))
    labels.label(groups)
    labels.rename(groups, renamings)
    figures = comparison.figures(groups, baseline, threshold)
    if picture and picture.metric == "archive":
        from evorun.reports.heat_maps import plot_archives

        plot_archives(groups, picture.file)
        console.say(f"Saved the archives to {picture.file}")
    elif picture:
        from evorun.reports.curves import plot_curves

        plot_curves(groups, *picture)
        console.say(f"Saved the learning curves to {picture.file}")
    if form == "json":
        print(to_json([figures[group] for group in groups]))
        return
    sheets, records = [], []
    shown = [*columns, *["left out"] * any(group.left_out for group in groups)]
    for members in by_environment(groups):
        members.sort(key=lambda group: (figures[group]["iqm"] is None, -(figures[group]["iqm"] or 0)))
        rows = [
            [{"settings": group.short_label}, *map(_cells(figures[group], threshold).__getitem__, shown)]
            for group in members
        ]
        cells = [[cell for part in row for cell in part.values()] for row in rows]
        sheets.append(Sheet(members[0].title, [list(part) for part in rows[0]], cells))
        records += [_flat(figures[group]) for group in members]
    tables.show(sheets, records, form)


def chosen_columns(typed: str | None, has_baseline: bool, has_threshold: bool) -> list[str]:
    known = [
        "seeds",
        "iqm",
        *["difference", "improvement"] * has_baseline,
        "median",
        "steps",
        "time",
        *["threshold"] * has_threshold,
    ]
    names = known if typed is None else [name.strip().lower() for name in typed.split(",")]
    if unknown := [name for name in names if name not in known]:
        needs = {"difference": "Add --baseline.", "improvement": "Add --baseline.", "threshold": "Add --threshold."}
        raise UsageError(f"--columns has no {unknown[0]!r}. {needs.get(unknown[0]) or suggestion(unknown[0], known)}")
    return names


def _cells(group: Figures, threshold: float | None) -> dict[str, dict[str, str]]:
    """For each name that `--columns` takes, its cells by their titles."""

    def shown(key: str, show: Any) -> str:
        return "-" if group.get(key) is None else show(group[key])

    def estimate(title: str, key: str, show: Any = score) -> dict[str, str]:
        low, high = (shown(f"{key}_{end}".removeprefix("iqm_"), show) for end in ("low", "high"))
        return {title: shown(key, show), "95% interval": "-" if low == "-" or group["runs"] < 2 else f"{low} to {high}"}

    return {
        "seeds": {"seeds": str(group["runs"])},
        "iqm": estimate("IQM", "iqm"),
        "difference": estimate("difference", "difference", lambda value: "+" * (value > 0) + score(value)),
        "improvement": estimate("P(better)", "improvement", "{:.2f}".format),
        "median": estimate("median", "median"),
        "steps": {"steps": shown("env_steps", count)},
        "time": {"time": shown("seconds", duration)},
        "threshold": {
            f"reach {threshold or 0:g}": f"{group.get('reached')}/{group['runs']}",
            "after steps": shown("steps_to_threshold", count),
            "after time": shown("seconds_to_threshold", duration),
        },
        "left out": {"left out": _left_out(group) or "-"},
    }


def _left_out(group: Figures) -> str:
    return ", ".join(f"{number} {why}" for why, number in group["left_out"].items())


def _flat(group: Figures) -> Figures:
    return {key: value for key, value in group.items() if not isinstance(value, list)} | {"left_out": _left_out(group)}
