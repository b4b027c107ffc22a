"""Ctrl-C and other signals as an exception, held back while state is half updated."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from traceback import walk_stack
from types import FrameType


class Interrupted(BaseException):
    """A signal asked the process to stop. Not an `Exception`, so that no library swallows it."""

    @property
    def exit_code(self) -> int:
        return 128 + int(self.args[0])


# Those that end a process unless it objects. One that it was told to ignore, as by `nohup`, stays ignored.
_OTHER_ENDINGS = (signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU)
_ENDINGS = (signal.SIGINT, signal.SIGTERM, *_OTHER_ENDINGS)


class _State(threading.local):
    """Handlers run in the main thread, so a run in any other is never interrupted."""

    received: int | None = None
    deferring = True  # outside any block, as while a process exits
    has_state = False  # whether any block further out defers signals
    owns_process = False  # as a command does, and a call from Python does not
    before_raising: Callable[[int], None] | None = None


_state = _State()


def listen(
    before_raising: Callable[[int], None] | None = None, numbers: tuple[int, ...] = (signal.SIGINT, signal.SIGTERM)
) -> None:
    """From now on, `allowed` blocks turn these signals into `Interrupted`, and all others that would end us."""
    _state.before_raising, _state.owns_process = before_raising, True
    for number in (*numbers, *(other for other in _OTHER_ENDINGS if signal.getsignal(other) == signal.SIG_DFL)):
        signal.signal(number, _handle)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)


@contextmanager
def borrowed() -> Iterator[None]:
    """For a call from Python. A signal that has its usual handler ends the block, and then has its usual effect."""
    usual = (
        (signal.SIG_DFL, signal.default_int_handler) if threading.current_thread() is threading.main_thread() else ()
    )
    before = {number: signal.getsignal(number) for number in _ENDINGS if signal.getsignal(number) in usual}
    if not before:
        with allowed():
            yield
        return
    owned, _state.owns_process = _state.owns_process, False
    try:
        for number in before:
            signal.signal(number, _handle)
        with suppress(Interrupted), allowed():
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        received, _state.received, _state.owns_process = _state.received, None, owned
        if received is not None:
            signal.raise_signal(received)


def _handle(number: int, frame: FrameType | None) -> None:
    if _state.received is not None:  # a repeated signal must not cut the final save short
        return
    _state.received = number
    if _state.before_raising:
        _state.before_raising(number)
    if _state.deferring:
        return
    # A library in C++ aborts when an exception crosses its import.
    if not _state.has_state and any("importlib._bootstrap" in f.f_code.co_filename for f, _ in walk_stack(frame)):
        if _state.owns_process:
            os._exit(128 + number)
    else:
        check()


def check() -> None:
    """Raise `Interrupted` if a signal has arrived."""
    if _state.received is not None:
        raise Interrupted(_state.received)


def are_allowed() -> bool:
    return not _state.deferring


@contextmanager
def _mode(deferring: bool) -> Iterator[None]:
    before = _state.deferring, _state.has_state
    _state.deferring, _state.has_state = deferring, _state.has_state or deferring
    try:
        if not deferring:
            check()
        yield
    except Exception:
        if not deferring:
            check()  # some libraries, such as ctypes, turn `Interrupted` into an error of their own
        raise
    finally:
        _state.deferring, _state.has_state = before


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
