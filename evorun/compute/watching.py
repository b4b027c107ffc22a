"""How far the episodes under way have come, and the time at which they are abandoned."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from evorun.compute import interrupts

TICK_SECONDS = 0.2  # how often whatever waits for episodes calls `played`


class OutOfTime(Exception):
    """The episodes under way were abandoned. The back end can be used again."""


@dataclass
class Watch:
    stage: str = ""  # in words, for a display
    done: int = 0
    total: int = 0
    since: float = 0.0  # this and `deadline` are on the clock of `time.perf_counter`
    deadline: float = math.inf
    on_tick: Callable[[], object] = lambda: None

    def begin(self, stage: str, deadline: float = math.inf, total: int = 0) -> None:
        self.stage, self.deadline, self.done, self.total, self.since = stage, deadline, 0, total, time.perf_counter()


_watch = ContextVar[Watch | None]("watch", default=None)


@contextmanager
def watched(watch: Watch) -> Iterator[Watch]:
    token = _watch.set(watch)
    try:
        yield watch
    finally:
        _watch.reset(token)


def expect(episodes: int) -> None:
    """That many are about to be played."""
    if watch := _watch.get():
        watch.done, watch.total = 0, episodes


def played(episodes: int = 0) -> None:
    """Raises `OutOfTime`, but only where a signal could abandon the work too, and only if some is left."""
    if watch := _watch.get():
        watch.done += episodes
        watch.on_tick()
        if time.perf_counter() > watch.deadline and watch.done < watch.total and interrupts.are_allowed():
            raise OutOfTime
