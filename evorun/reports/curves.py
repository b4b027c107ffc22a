"""Learning curves: one panel an environment, one line and band a group, and one legend below them all."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evorun.reports.colours import styles
from evorun.reports.formats import printable
from evorun.reports.groups import Group, by_environment, sorted_out
from evorun.reports.plotting import drawing, filled
from evorun.reports.series import metrics_in, series
from evorun.reports.statistics import Values, interquartile_mean
from evorun.support.errors import UsageError, suggestion

AXES = {
    "steps": ("env_steps", "Environment steps"),
    "seconds": ("seconds", "Training time (s)"),
    "generations": ("generation", "Generations"),
}
_POINTS, _COLUMNS = 200, 3
_PANEL_INCHES, _LETTERS_AN_INCH = (4.8, 3.3), 14


class _Curves(NamedTuple):
    finished: list[Values]
    unfinished: list[Values]
    others: Counter[str]  # the runs that are not in the band, by why


def plot_curves(groups: list[Group], out: Path, metric: str, axis: str) -> None:
    with drawing(out) as figure:
        groups = [group for group in groups if group.environment]
        metric = _known_metric(groups, metric)
        curves = {group: _curves_of(group, metric, AXES[axis][0]) for group in groups}
        if not any(found.finished or found.unfinished for found in curves.values()):
            raise UsageError(f"None of these runs has logged {metric} yet, so there is nothing to plot.")
        panels, looks = by_environment(groups), styles(groups)
        columns, rows = (2, 2) if len(panels) == 4 else (min(len(panels), _COLUMNS), -(-len(panels) // _COLUMNS))
        figure.set_size_inches(_PANEL_INCHES[0] * max(columns, 1.25), _PANEL_INCHES[1] * rows)
        for index, members in enumerate(panels, 1):
            panel = figure.add_subplot(rows, columns, index)
            for group in members:
                _draw(panel, curves[group], looks[group.short_label])
            has_bands = any(len(curves[group].finished) > 1 for group in members)
            _dress(panel, members[0].title, metric, axis, has_bands)
        _add_legend(figure, curves, looks)


def _known_metric(groups: list[Group], metric: str) -> str:
    """A number from `info` is also found by its own name."""
    if metric == "eval_return":
        return metric
    runs = [run for group in groups for run in group.scored + group.unscored]
    known = set().union(*map(metrics_in, runs))
    for name in (metric, f"info/{metric}"):
        if name in known or any(series(run, name) for run in runs):  # an `info` may come only later
            return name
    raise UsageError(f"None of these runs has logged {metric}. {suggestion(metric, known) if known else ''}".strip())


def _curves_of(group: Group, metric: str, key: str) -> _Curves:
    def curves(runs: list[dict[str, Any]]) -> list[Values]:
        found = (series(run, metric, (key,)) for run in runs)
        return [np.array([(point[key], point[metric]) for point in points], float).T for points in found if points]

    finished = curves(group.scored)
    lacking = {"damaged" if metric == "eval_return" else "without it": len(group.scored) - len(finished)}
    return _Curves(finished, curves(group.unscored), group.left_out + Counter(lacking))


def _draw(panel: Any, curves: _Curves, look: dict[str, str]) -> None:
    """Unfinished runs are drawn one by one, since they would bend a mean where they end."""

    def line(x: Values, y: Values, **more: float) -> None:
        panel.plot(x, y, marker="o" if x[0] == x[-1] else "", **look, **more)

    for x, y in curves.unfinished:
        line(x, y, linewidth=0.8, alpha=0.5 if curves.finished else 0.9)
    if len(curves.finished) == 1:
        line(*curves.finished[0], linewidth=1.4)
    elif finished := curves.finished:
        # A run that ended earlier than the others, on reaching its score say, keeps its last value.
        grid = np.linspace(max(x[0] for x, _ in finished), max(x[-1] for x, _ in finished), _POINTS)
        value, low, high = interquartile_mean(np.array([np.interp(grid, x, y) for x, y in finished]))
        line(grid, value, linewidth=1.4)
        panel.fill_between(grid, low, high, color=look["color"], alpha=0.15, linewidth=0)


def _dress(panel: Any, title: str, metric: str, axis: str, has_bands: bool) -> None:
    from matplotlib.ticker import EngFormatter

    shown = ("Validation return" if metric == "eval_return" else printable(metric)) + " (IQM, 95% CI)" * has_bands
    panel.set_title(filled(title, 50))
    panel.set(xlabel=AXES[axis][1], ylabel=shown, xlim=(0, None))
    if axis == "steps":
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(alpha=0.25, linewidth=0.5)


def _add_legend(figure: Any, curves: dict[Group, _Curves], looks: dict[str, dict[str, str]]) -> None:
    """The figure grows by its height, so the panels keep theirs."""
    from matplotlib.lines import Line2D

    letters, texts = int(figure.get_figwidth() * _LETTERS_AN_INCH), {}
    for alike in sorted_out(list(curves), lambda group: group.short_label):
        sizes, others = (
            sorted({len(curves[group].finished) for group in alike}),
            sum((curves[group].others for group in alike), Counter[str]()),
        )
        counts = [f"n={sizes[0]}" + f"–{sizes[-1]}" * (len(sizes) > 1)] * bool(sizes[-1])
        counts += [f"{count} {why}" for why, count in others.items()]
        texts[alike[0].short_label] = filled(f"{alike[0].short_label} ({', '.join(counts)})", letters - 8)
    widest = max(len(line) for text in texts.values() for line in text.splitlines())
    columns = max(1, min(len(texts), letters // (widest + 7)))
    handles = [Line2D([], [], linewidth=1.6, **looks[label]) for label in texts]  # type: ignore[arg-type]
    legend = figure.legend(
        handles, [*texts.values()], loc="outside lower center", ncols=columns, frameon=False, fontsize=8
    )
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)
