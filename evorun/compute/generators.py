"""The process's global random generators. evorun seeds them only for code that is not its own or Gymnasium's."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import numpy as np

in_use = threading.RLock()  # by one thread at a time
_unsaved = ContextVar[ExitStack | None]("unsaved", default=None)


def seed_global_generators(seed: int) -> None:
    """Many environments draw from these instead of their own."""
    torch = sys.modules.get("torch")
    if undo := _unsaved.get():
        _unsaved.set(None)
        undo.enter_context(in_use)
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        if torch:
            undo.callback(torch.set_rng_state, torch.get_rng_state())
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch:
        torch.default_generator.manual_seed(seed % 2**64)


@contextmanager
def given_back() -> Iterator[None]:
    """Only if this block seeds them: another thread that draws meanwhile would get its numbers twice."""
    with ExitStack() as undo:
        undo.callback(_unsaved.reset, _unsaved.set(undo))
        yield
