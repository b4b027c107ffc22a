"""How much memory a run may take."""

from pathlib import Path

import psutil

from evorun.support.errors import UsageError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(needs: dict[str, float]) -> None:
    """Refuse a run that cannot fit. The keys say what to shrink to lower each number of bytes."""
    total, available = sum(needs.values()), _available_bytes()
    if total > available:
        raise UsageError(
            f"This run needs about {total / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is available. "
            f"Shrink {max(needs, key=needs.__getitem__)}."
        )


def _available_bytes() -> int:
    available = int(psutil.virtual_memory().available)
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()) != "max":
        return min(available, int(limit))
    return available
