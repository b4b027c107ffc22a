"""What runs in a Ray worker. Ray keeps each driver's workers to that driver, so one object a process is enough.

Values travel as pickles: the driver then needs none of their modules, and arrays arrive writable.
"""

import pickle
import socket
import traceback
from typing import Any

from evorun.support.processes import collect_garbage_rarely
from evorun.support.versions import installed_versions

_AFFECT_RESULTS = ("evorun", "torch", "numpy", "numba", "gymnasium", "mujoco", "open-spiel")
_servant: Any = None


class Shared:
    """A value that many requests hold."""

    def __init__(self, value: Any) -> None:
        self.pickled = pickle.dumps(value)


def serve(recipe: bytes, method: str | None, *arguments: bytes) -> tuple[bytes | None, str | None]:
    """Make the object if this process is new, then call a method of it. Returns the result, or what went wrong."""
    global _servant
    try:
        if _servant is None:
            collect_garbage_rarely()
            versions, packed = pickle.loads(recipe)
            if difference := _difference_from(versions):
                return None, f"The node {socket.gethostname()} has {difference}. Install the same on every node."
            make, options = pickle.loads(packed)
            _servant = make(*options)
        return pickle.dumps(method and getattr(_servant, method)(*map(pickle.loads, arguments))), None
    except Exception:
        return None, f"A worker on {socket.gethostname()} raised an exception.\n\n{traceback.format_exc()}"


def _difference_from(wanted: dict[str, str]) -> str | None:
    here = installed_versions()
    for name in set(_AFFECT_RESULTS) & here.keys() & wanted.keys():
        if here[name].partition("+")[0] != wanted[name].partition("+")[0]:  # a build, such as +cpu, may differ
            return f"{name} {here[name]}, but the run has {wanted[name]}, so their results would differ"
    return None
