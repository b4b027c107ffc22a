"""Learning curves: one panel an environment, one line and band a group."""

import logging
import textwrap
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from evorun.reports.comparison import Group, by_environment
from evorun.reports.statistics import Values, interquartile_mean
from evorun.runs.folder import RunFolder
from evorun.support.errors import UsageError, require_extra
from evorun.support.reading import is_number, json_lines

AXES = {"steps": ("env_steps", "Environment steps"), "seconds": ("seconds", "Training time (s)")}
_POINTS, _COLUMNS, _LONGEST_LABEL = 200, 3, 700
# Okabe and Ito's colours, which stay distinct for colour-blind readers.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
# Labels are the user's text, not mathematics; and publishers refuse Type 3 fonts.
_STYLE: Any = {"text.parse_math": False, "pdf.fonttype": 42, "ps.fonttype": 42, "font.size": 9}
_log = logging.getLogger(__name__)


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


def _curve(run: dict[str, Any], key: str) -> Values | None:
    file = RunFolder(run["path"]).metrics_file
    try:
        rows = [row or {} for _, row in json_lines(file, containing=b'"eval_return"')]
    except UsageError as error:
        _log.warning("%s That run is left out of the plot.", error)
        return None
    pairs = [(row.get(key), row.get("eval_return")) for row in rows if row.get("eval_return", "") is not None]
    points = [(x, y) for x, y in pairs if is_number(x) and is_number(y)]
    if len(points) < len(pairs):
        _log.warning("%s has damaged lines, which are left out of the plot.", file)
    # The first and the last policy are validated without a row.
    best, at, last = run.get("best_eval_return"), run.get("best_generation"), run.get("generations")
    if best is not None and at is not None and at in (0, last) and (points or last == 0):
        points.append((run[key] if at else 0, best))
    if not points:
        _log.warning("%s has no validation, so that run is left out of the plot.", file)
        return None
    return np.array(sorted(points), float).T


def _printable(text: str) -> str:
    """Control characters have no glyph, and XML forbids most of them."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in text)


def _draw(panel: Any, groups: list[Group], axis: str) -> None:
    from matplotlib.ticker import EngFormatter

    key, title = AXES[axis]
    for index, group in enumerate(groups):
        colour, dash = _COLOURS[index % len(_COLOURS)], _DASHES[index // len(_COLOURS) % len(_DASHES)]
        curves = [curve for run in group.scored if (curve := _curve(run, key)) is not None]
        left_out = group.left_out + Counter(damaged=len(group.scored) - len(curves))
        counts = [f"n={len(curves)}", *(f"{count} {why}" for why, count in left_out.items())]
        label = textwrap.fill(_printable(f"{group.label} ({', '.join(counts)})")[:_LONGEST_LABEL], 70)
        style = {"color": colour, "linestyle": dash, "label": label}
        if not curves:
            panel.plot([], [], **style)
            continue
        # A run that ended earlier than the others, on reaching its score say, keeps its last value.
        grid = np.linspace(max(x[0] for x, _ in curves), max(x[-1] for x, _ in curves), _POINTS)
        value, low, high = interquartile_mean(np.array([np.interp(grid, x, y) for x, y in curves]))
        panel.plot(grid, value, linewidth=1.4, marker="o" if grid[0] == grid[-1] else "", **style)
        panel.fill_between(grid, low, high, color=colour, alpha=0.2, linewidth=0)
    panel.set_title(_printable(groups[0].title)[:_LONGEST_LABEL])
    panel.set(xlabel=title, ylabel="Validation return (IQM, 95% CI)", xlim=(0, None))
    if axis == "steps":
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(alpha=0.25, linewidth=0.5)
    panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), frameon=False, fontsize=8)
