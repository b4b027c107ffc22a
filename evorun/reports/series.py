"""One metric of one run, from its log."""

import json
import logging
from typing import Any

from evorun.runs.folder import RunFolder
from evorun.support.errors import UsageError
from evorun.support.reading import is_number, json_lines

_log = logging.getLogger(__name__)


def series(
    run: dict[str, Any], metric: str, axes: tuple[str, ...] = ("env_steps", "seconds")
) -> list[dict[str, float]] | None:
    """Of a described run: the rows that have that metric, in order. None if the log is unreadable."""
    file, keys = RunFolder(run["path"]).metrics_file, (*axes, metric)
    if run["status"] != "finished" and not file.exists():
        return []
    try:
        lines = list(json_lines(file, containing=json.dumps(metric).encode()))
    except UsageError as error:
        _log.warning("%s That run's curve is left out.", error)
        return None
    # A live run may be writing its last line.
    rows = [
        row or {} for line, row in lines if (row or line.endswith(b"\n")) and (row or {}).get(metric, "") is not None
    ]
    points = [{key: row[key] for key in keys} for row in rows if all(is_number(row.get(key)) for key in keys)]
    if len(points) < len(rows) and not any(isinstance(row.get(metric), list) for row in rows):
        _log.warning("%s has damaged lines, which are left out.", file)
    # The first and the last policy are validated without a row.
    best, at, last = run.get("best_eval_return"), run.get("best_generation"), run.get("generations")
    if metric == "eval_return" and best is not None and at is not None and at in (0, last) and (points or last == 0):
        place = {key: run.get("generations" if key == "generation" else key, 0) if at else 0 for key in axes}
        points.append({**place, metric: best})
    return sorted(points, key=lambda point: point[axes[0]])


def metrics_in(run: dict[str, Any]) -> set[str]:
    """The numbers that its first row has."""
    try:
        first = next((row for _, row in json_lines(RunFolder(run["path"]).metrics_file) if row), {})
    except UsageError:
        return set()
    return {name for name, value in first.items() if is_number(value)}
