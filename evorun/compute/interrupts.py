"""Ctrl-C and other signals as an exception, held back while state is half updated."""

import os
import signal
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType


class Interrupted(BaseException):
    """A signal asked the process to stop. Not an `Exception`, so that no library swallows it."""

    @property
    def exit_code(self) -> int:
        return 128 + int(self.args[0])


# Those that end a process unless it objects. One that it was told to ignore, as by `nohup`, stays ignored.
_OTHER_ENDINGS = (signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU)
_ENDINGS = (signal.SIGINT, signal.SIGTERM, *_OTHER_ENDINGS)
_received: int | None = None
_deferring = True  # outside any block, as while a process exits
_has_state = False  # whether any block further out defers signals
_before_raising: Callable[[int], None] | None = None


def listen(
    before_raising: Callable[[int], None] | None = None, numbers: tuple[int, ...] = (signal.SIGINT, signal.SIGTERM)
) -> None:
    """From now on, `allowed` blocks turn these signals into `Interrupted`, and all others that would end us."""
    global _before_raising
    _before_raising = before_raising
    for number in (*numbers, *(other for other in _OTHER_ENDINGS if signal.getsignal(other) == signal.SIG_DFL)):
        signal.signal(number, _handle)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)


def _handle(number: int, frame: FrameType | None) -> None:
    global _received
    if _received is not None:  # a repeated signal must not cut the final save short
        return
    _received = number
    if _before_raising:
        _before_raising(number)
    if (
        not _deferring
        and not _has_state
        and any("importlib._bootstrap" in f.f_code.co_filename for f, _ in traceback.walk_stack(frame))
    ):
        os._exit(128 + number)  # a library in C++ aborts when an exception crosses its import
    if not _deferring:
        check()


def check() -> None:
    """Raise `Interrupted` if a signal has arrived."""
    if _received is not None:
        raise Interrupted(_received)


@contextmanager
def _mode(deferring: bool) -> Iterator[None]:
    global _deferring, _has_state
    before, _deferring, _has_state = (_deferring, _has_state), deferring, _has_state or deferring
    try:
        if not deferring:
            check()
        yield
    except Exception:
        if not deferring:
            check()  # some libraries, such as ctypes, turn `Interrupted` into an error of their own
        raise
    finally:
        _deferring, _has_state = before


def deferred() -> AbstractContextManager[None]:
    """In this block a signal waits for the next `allowed` block or `check`."""
    return _mode(deferring=True)


def allowed() -> AbstractContextManager[None]:
    """This block changes nothing that is saved, so a signal may abandon it at once."""
    return _mode(deferring=False)


@contextmanager
def shielding_children() -> Iterator[None]:
    """A process started in this block is deaf to the signals that would end it, until it calls `listen`."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDINGS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
