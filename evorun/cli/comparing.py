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
    form: str,
) -> None:
    groups = groups_in(list(map(named, paths)))
    labels.label(groups)
    labels.rename(groups, renamings)
    figures = comparison.figures(groups, baseline, threshold)
    if picture:
        from evorun.reports.curves import plot_curves

        plot_curves(groups, *picture)
        console.say(f"Saved the learning curves to {picture.file}")
    if form == "json":
        print(to_json([figures[group] for group in groups]))
        return
    any_left_out, sheets, records = any(group.left_out for group in groups), [], []
    for members in by_environment(groups):
        members.sort(key=lambda group: (figures[group]["iqm"] is None, -(figures[group]["iqm"] or 0)))
        rows = [
            [{"settings": group.short_label}, *_cells(figures[group], threshold, any_left_out)] for group in members
        ]
        cells = [[cell for part in row for cell in part.values()] for row in rows]
        sheets.append(Sheet(members[0].title, [[title.strip() for title in part] for part in rows[0]], cells))
        records += [_flat(figures[group]) for group in members]
    tables.show(sheets, records, form)


def _cells(group: Figures, threshold: float | None, any_left_out: bool) -> list[dict[str, str]]:
    """By title, in runs that belong together."""

    def estimate(title: str, key: str, show: Any = score) -> dict[str, str]:
        low, high = (group[f"{key}_{end}".removeprefix("iqm_")] for end in ("low", "high"))
        interval = "-" if low is None or group["runs"] < 2 else f"{show(low)} to {show(high)}"
        return {title: "-" if group[key] is None else show(group[key]), "95% interval": interval}

    def costs(steps: float | None, seconds: float | None) -> list[str]:
        return ["-", "-"] if steps is None or seconds is None else [count(steps), duration(seconds)]

    cells = [{"seeds": str(group["runs"]), **estimate("IQM", "iqm")}]
    if "difference" in group:
        cells += [estimate("difference", "difference", lambda value: "+" * (value > 0) + score(value))]
        cells += [estimate("P(better)", "improvement", "{:.2f}".format)]
    cells += [
        estimate("median", "median"),
        dict(zip(("steps", "time"), costs(group["env_steps"], group["seconds"]), strict=True)),
    ]
    if threshold is not None:
        steps, time = costs(group["steps_to_threshold"], group["seconds_to_threshold"])
        cells += [
            {f"reach {threshold:g}": f"{group['reached']}/{group['runs']}", "after steps": steps, "after time": time}
        ]
    return cells + [{"left out": _left_out(group) or "-"}] * any_left_out


def _left_out(group: Figures) -> str:
    return ", ".join(f"{number} {why}" for why, number in group["left_out"].items())


def _flat(group: Figures) -> Figures:
    return {key: value for key, value in group.items() if not isinstance(value, list)} | {"left_out": _left_out(group)}
