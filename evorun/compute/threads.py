"""One shared thread pool for kernels, which run without the GIL."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from evorun.compute import cgroups


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="evorun")  # threads start on demand


_pool: ThreadPoolExecutor
_new_pool()
os.register_at_fork(after_in_child=_new_pool)  # a forked child would wait on threads that it lacks


def usable_cores() -> int:
    """The cores this process may use, within its affinity and its control groups' quotas."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *cgroups.core_quotas()])


def on_threads(work: Callable[[int], object], count: int) -> None:
    """Call `work(0)` … `work(count - 1)` at once. The caller's thread takes one, to save a wake-up."""
    others = [_pool.submit(work, index) for index in range(1, count)]
    work(0)
    for other in others:
        other.result()


def split_over_threads(work: Callable[[int, int], object], size: int, threads: int) -> None:
    """Call `work(start, stop)` on near-equal parts of `range(size)`, one part a thread."""
    parts = max(1, min(threads, size))
    on_threads(lambda part: work(size * part // parts, size * (part + 1) // parts), parts)
