"""Learning curves: one panel an environment, one line and band a group."""

import json
import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from evorun.reports.comparison import Group, by_environment
from evorun.reports.statistics import Values, interquartile_mean
from evorun.runs.folder import RunFolder
from evorun.support.errors import UsageError
from evorun.support.imports import require_extra

AXES = {"steps": ("env_steps", "Environment steps"), "seconds": ("seconds", "Training time (s)")}
_POINTS, _COLUMNS = 200, 3
# Okabe and Ito's colours, which stay distinct for colour-blind readers.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
# Labels are the user's text, not mathematics; and publishers refuse Type 3 fonts.
_STYLE: Any = {"text.parse_math": False, "pdf.fonttype": 42, "ps.fonttype": 42, "font.size": 9}


def plot_curves(groups: list[Group], out: Path, axis: str) -> None:
    require_extra("plot", "matplotlib")
    import matplotlib
    from matplotlib.figure import Figure

    panels = by_environment([group for group in groups if group.environment])
    if not any(group.scored for group in groups):
        raise UsageError("None of these runs has finished with a score, so there is nothing to plot.")
    columns, rows = min(len(panels), _COLUMNS), -(-len(panels) // _COLUMNS)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.8 * columns, 3.2 * rows), layout="constrained")
        if out.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
            raise UsageError(f"Cannot tell the format of {out}. End its name with .png, .pdf or .svg.")
        tallest = max(map(len, panels))
        figure.set_figheight(rows * (3.1 + 0.18 * tallest))  # the legends go below
        for index, members in enumerate(panels, 1):
            _draw(figure.add_subplot(rows, columns, index), members, axis)
        out.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(out, dpi=200)


def _curve(run: dict[str, Any], key: str) -> Values:
    with RunFolder(run["path"]).metrics_file.open("rb") as file:
        try:
            rows = [json.loads(line) for line in file if b'"eval_return"' in line]
            return np.array([(row[key], row["eval_return"]) for row in rows if row["eval_return"] is not None]).T[
                [0, 1]
            ]
        except (ValueError, LookupError) as error:
            raise UsageError(f"{file.name} is damaged. Leave that run out of the plot.") from error


def _draw(panel: Any, groups: list[Group], axis: str) -> None:
    from matplotlib.ticker import EngFormatter

    key, title = AXES[axis]
    for index, group in enumerate(groups):
        colour, dash = _COLOURS[index % len(_COLOURS)], _DASHES[index // len(_COLOURS) % len(_DASHES)]
        counts = [f"n={len(group.scored)}", *(f"{count} {why}" for why, count in group.left_out.items())]
        style = {"color": colour, "linestyle": dash, "label": textwrap.fill(f"{group.label} ({', '.join(counts)})", 70)}
        curves = [_curve(run, key) for run in group.scored]
        if not curves:
            panel.plot([], [], **style)
            continue
        # A run that ended earlier than the others, on reaching its score say, keeps its last value.
        grid = np.linspace(max(x[0] for x, _ in curves), max(x[-1] for x, _ in curves), _POINTS)
        value, low, high = interquartile_mean(np.array([np.interp(grid, x, y) for x, y in curves]))
        panel.plot(grid, value, linewidth=1.4, marker="o" if grid[0] == grid[-1] else "", **style)
        panel.fill_between(grid, low, high, color=colour, alpha=0.2, linewidth=0)
    panel.set(title=groups[0].title, xlabel=title, ylabel="Validation return (IQM, 95% CI)", xlim=(0, None))
    if axis == "steps":
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(alpha=0.25, linewidth=0.5)
    panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), frameon=False, fontsize=8)
