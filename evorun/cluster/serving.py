"""What runs in a Ray worker. Ray keeps each driver's workers to that driver, so one object a process is enough."""

import pickle
import socket
import traceback
from typing import Any

from evorun.support.processes import collect_garbage_rarely
from evorun.support.versions import installed_versions

_AFFECT_RESULTS = ("evorun", "torch", "numpy", "numba", "gymnasium", "mujoco", "open-spiel")
_servant: Any = None


def serve(recipe: bytes, method: str | None, *arguments: bytes) -> tuple[Any, str | None]:
    """Make the object if this process is new, then call a method of it. Returns the result, or a traceback."""
    global _servant
    try:
        if _servant is None:
            collect_garbage_rarely()
            versions, packed = pickle.loads(recipe)
            _require_same(versions)
            make, options = pickle.loads(packed)
            _servant = make(*options)
        return method and getattr(_servant, method)(*map(pickle.loads, arguments)), None
    except Exception:
        return None, traceback.format_exc()


def _require_same(wanted: dict[str, str]) -> None:
    here = installed_versions()
    for name in set(_AFFECT_RESULTS) & here.keys() & wanted.keys():
        if here[name].partition("+")[0] != wanted[name].partition("+")[0]:  # a build, such as +cpu, may differ
            raise RuntimeError(
                f"The node {socket.gethostname()} has {name} {here[name]}, but the run has {wanted[name]}, "
                "so their results would differ. Install the same versions on every node."
            )
