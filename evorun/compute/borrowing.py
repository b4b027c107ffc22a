"""The settings of libraries that a call from Python changes for its whole process, and gives back."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

_entering = threading.Lock()
_inside, _settings, _torch_threads = 0, ExitStack(), 1


@contextmanager
def library_settings() -> Iterator[None]:
    """As a command has them: sums can depend on the number of threads. The last of several threads gives them back."""
    from threadpoolctl import threadpool_limits

    global _inside, _torch_threads
    with _entering:
        threads = torch.get_num_threads()  # the first use in a thread would else undo the setting
        if not _inside:
            _torch_threads = threads
            _settings.enter_context(threadpool_limits(1, "blas"))
            _settings.enter_context(_mujocos_warnings())
        _inside += 1
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _entering:
            _inside -= 1
            torch.set_num_threads(threads if threading.current_thread() is threading.main_thread() else _torch_threads)
            if not _inside:
                _settings.close()


@contextmanager
def _mujocos_warnings() -> Iterator[None]:
    handler = sys.modules["mujoco"].get_mju_user_warning() if "mujoco" in sys.modules else None
    try:
        yield
    finally:
        if "mujoco" in sys.modules:
            sys.modules["mujoco"].set_mju_user_warning(handler)
