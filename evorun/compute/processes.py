"""Starting evorun's own helper programs."""

import contextlib
import fcntl
import gc
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def collect_garbage_rarely(objects: int = 50_000) -> None:
    """Importing torch makes a million lasting objects, and a search as many again. None of them is garbage."""
    gc.set_threshold(objects)


def start_module(module: str, **variables: str) -> subprocess.Popen[bytes]:
    """Run a module in a fresh interpreter that imports as this one does, with pipes in and out.

    It gets a session of its own, so that Ctrl-C reaches only the parent. Whatever it starts ends with it, and it
    ends with the parent.
    """
    search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    watched, lifeline = os.pipe()
    try:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **ONE_THREAD, "PYTHONPATH": search_path, **variables},
            start_new_session=True,
            pass_fds=[watched],
        )
        if sys.platform == "linux":
            # The kernel kills the whole group when this process's end of the pipe closes, so even code stuck in C dies.
            fcntl.fcntl(watched, fcntl.F_SETOWN, -process.pid)
            fcntl.fcntl(watched, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(watched, fcntl.F_SETFL, os.O_ASYNC)
    finally:
        os.close(watched)
    threading.Thread(target=_end_group_after, args=(process, lifeline), daemon=True).start()
    return process


def give_way() -> None:
    """For a process from `start_module`. Linux may first share the cores among sessions, and it leads one."""
    os.nice(19)
    with contextlib.suppress(OSError):
        Path("/proc/self/autogroup").write_text("19")


def _end_group_after(process: subprocess.Popen[bytes], lifeline: int) -> None:
    """A child that it leaves behind would also hold its pipes open, and so hide its death."""
    process.wait()
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    os.close(lifeline)
