"""How much memory a run may take."""

import psutil

from evorun.compute import cgroups
from evorun.compute.arrays import HOST, library
from evorun.support.errors import UsageError


def require_memory(needs: list[tuple[str, float]], device: str = HOST) -> None:
    """Refuse a run that cannot fit. Each need is what to shrink, and the bytes that it takes."""
    total = sum(size for _, size in needs)
    available, kind = (_host_bytes(), "memory") if device == HOST else (_gpu_bytes(device), "GPU memory")
    if total > available:
        raise UsageError(
            f"This run needs about {total / 1e9:,.1f} GB of {kind}, and {available / 1e9:,.1f} GB is available. "
            f"Shrink {max(needs, key=lambda need: need[1])[0]}."
        )


def _gpu_bytes(device: str) -> int:
    cuda = library(device).cuda
    cuda.empty_cache()  # what an earlier job of a sweep has left
    return int(cuda.mem_get_info(device)[0])


def _host_bytes() -> int:
    return min([int(psutil.virtual_memory().available), *cgroups.free_bytes()])
