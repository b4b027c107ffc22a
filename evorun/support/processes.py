"""Starting evorun's own helper programs."""

import gc
import os
import subprocess
import sys
from pathlib import Path

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def collect_garbage_rarely() -> None:
    """Importing torch makes a million lasting objects, and a search as many again. None of them is garbage."""
    gc.set_threshold(50_000)


def start_module(module: str, **variables: str) -> subprocess.Popen[bytes]:
    """Run a module in a fresh interpreter that imports as this one does, with pipes in and out.

    It gets a session of its own, so that Ctrl-C reaches only the parent, which then ends it.
    """
    search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **ONE_THREAD, "PYTHONPATH": search_path, **variables},
        start_new_session=True,
    )
