"""Ctrl-C and SIGTERM as an exception, held back while state is half updated."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType


class Interrupted(BaseException):
    """A signal asked the process to stop. Not an `Exception`, so that no library swallows it."""

    @property
    def exit_code(self) -> int:
        return 128 + int(self.args[0])


_received: int | None = None
_deferring = False


def listen(
    before_raising: Callable[[int], None] | None = None, numbers: tuple[int, ...] = (signal.SIGINT, signal.SIGTERM)
) -> None:
    """From now on, turn these signals into `Interrupted`."""

    def handle(number: int, _frame: FrameType | None) -> None:
        global _received
        if _received is None:  # a repeated signal must not cut the final save short
            _received = number
            if before_raising:
                before_raising(number)
            if not _deferring:
                check()

    for number in numbers:
        signal.signal(number, handle)


def check() -> None:
    """Raise `Interrupted` if a signal has arrived."""
    if _received is not None:
        raise Interrupted(_received)


@contextmanager
def _mode(deferring: bool) -> Iterator[None]:
    global _deferring
    before, _deferring = _deferring, deferring
    try:
        if not deferring:
            check()
        yield
    except Exception:
        if not deferring:
            check()  # some libraries, such as ctypes, turn `Interrupted` into an error of their own
        raise
    finally:
        _deferring = before


def deferred() -> AbstractContextManager[None]:
    """In this block a signal waits for the next `allowed` block or `check`."""
    return _mode(deferring=True)


def allowed() -> AbstractContextManager[None]:
    """This block changes nothing that is saved, so a signal may abandon it at once."""
    return _mode(deferring=False)
