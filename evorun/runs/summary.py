"""Reading summary.json, which a person or another machine may have spoilt."""

import os
from pathlib import Path
from typing import Any

from evorun.support.errors import UsageError
from evorun.support.reading import is_number, read_json

_STATUSES = ("pending", "running", "interrupted", "failed", "finished")
_COUNTERS = ("generations", "env_steps", "seconds")
_MAX_COUNT = 1e18
_NUMBERS_OR_NULL = ("score", "score_stderr", "best_eval_return", "best_generation")


def read_summary(file: Path) -> dict[str, Any]:
    """With the status `pending` for a run that has not begun, and `damaged` for a bad file."""
    if not os.path.lexists(file):
        return {"status": "pending"}
    try:
        summary = read_json(file)
    except UsageError:
        return {"status": "damaged"}
    return summary if _is_sound(summary) else {"status": "damaged"}


def _is_sound(summary: dict[str, Any]) -> bool:
    return (
        summary.get("status") in _STATUSES
        and (summary["status"] != "finished" or summary.keys() >= {"score", "env_steps", "seconds"})
        and all(is_number(summary[key]) and 0 <= summary[key] < _MAX_COUNT for key in _COUNTERS if key in summary)
        and all(summary.get(key) is None or is_number(summary[key]) for key in _NUMBERS_OR_NULL)
        and isinstance(summary.get("versions", {}), dict)
    )
