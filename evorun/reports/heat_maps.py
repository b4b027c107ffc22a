"""The archives of MAP-Elites: a panel for each run, with each cell in the colour of its elite's return."""

from pathlib import Path
from typing import Any

import numpy as np

from evorun.reports.formats import printable
from evorun.reports.groups import Group, by_environment
from evorun.reports.plotting import drawing, filled
from evorun.runs import checkpoints
from evorun.runs.cells import archive_in
from evorun.runs.folder import RunFolder
from evorun.strategies.archive import Archive
from evorun.support.errors import UsageError

_COLUMNS, _MOST_PANELS, _PANEL_INCHES = 3, 24, (4.6, 3.9)


def plot_archives(groups: list[Group], out: Path) -> None:
    """Runs in one environment share their colours."""
    with drawing(out) as figure:
        alike = [
            [(group, run) for group in members for run in group.scored + group.unscored if _has_archive(run)]
            for members in by_environment(groups)
        ]
        if not 0 < (count := sum(map(len, alike))) <= _MOST_PANELS:
            raise UsageError(
                f"--metric archive draws 1 to {_MOST_PANELS} runs of strategy=map_elites, and there are {count}."
            )
        columns, rows = min(count, _COLUMNS), -(-count // _COLUMNS)
        figure.set_size_inches(_PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows)
        for runs in alike:
            drawn = []
            for group, run in runs:
                panel = figure.add_subplot(rows, columns, len(figure.axes) + 1)
                archive, names = _read(run["path"])
                drawn.append(_draw(panel, archive, list(map(printable, names))))
                title, coverage = filled(f"{group.title}, {group.short_label}", 38), archive.figures(0)["coverage"]
                panel.set_title(f"{title}\nseed {run['seed']}: {coverage:.1%} of the cells filled")
            for cells in drawn:
                cells.set_clim(min(each.norm.vmin for each in drawn), max(each.norm.vmax for each in drawn))
        for panel in list(figure.axes):
            figure.colorbar(panel.collections[0], label="Return")


def _has_archive(run: dict[str, Any]) -> bool:
    return bool(run.get("generations") and "measures" in run.get("config", {}).get("strategy", {}))


def _read(run: Path) -> tuple[Archive, list[str]]:
    if not (checkpoint := checkpoints.latest(RunFolder(run).checkpoints)):
        raise UsageError(f"The checkpoints of {run} are gone, and its archive with them. Leave that run out.")
    return archive_in(checkpoint), checkpoint["learner"]["measures"]


def _draw(panel: Any, archive: Archive, names: list[str]) -> Any:
    """With more than two measures, it looks along the others, and sees the highest return."""
    cells, ranges = archive.filled, archive.ranges
    returns = archive.elites.returns[cells]
    panel.set(xlabel=names[0], xlim=ranges[0])
    if len(names) > 1:
        panel.set(ylabel=names[1], ylim=ranges[1])
    else:
        panel.set(yticks=[], ylim=(0, 1))
    if archive.centres is not None:
        order = np.argsort(returns)
        points = np.hstack([archive.elites.measures[cells[order]], np.full((len(cells), 1), 0.5)])
        return panel.scatter(points[:, 0], points[:, 1], c=returns[order], s=14, linewidths=0)
    shape, grid = (*archive.shape, 1)[:2], np.full(len(archive.elites.returns), np.nan)
    grid[cells] = returns
    edges = [np.linspace(low, high, side + 1) for (low, high), side in zip([*ranges, (0, 1)], shape, strict=False)]
    for axis, (low, high), side, letter in zip("xy", ranges, shape, "IJ", strict=False):
        _number_cells(panel, axis, low, (high - low) / side, f"{letter} in --cell")
    return panel.pcolormesh(*edges, np.fmax.reduce(grid.reshape(*shape, -1), axis=2).T, rasterized=True)


def _number_cells(panel: Any, axis: str, low: float, width: float, label: str) -> None:
    from matplotlib.ticker import MaxNLocator

    both_ways = (lambda value: (value - low) / width - 0.5, lambda cell: low + (cell + 0.5) * width)
    numbers = panel.secondary_xaxis("top", both_ways) if axis == "x" else panel.secondary_yaxis("right", both_ways)
    shown = getattr(numbers, f"{axis}axis")
    shown.set_major_locator(MaxNLocator(8, integer=True))
    shown.set_label_text(label, color="grey")
    numbers.tick_params(labelcolor="grey")
