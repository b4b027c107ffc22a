"""What runs in a Ray worker.

Values travel as pickles: the driver then needs none of their modules, and arrays arrive writable.
"""

import pickle
import socket
import traceback
from typing import Any

from evorun.compute.processes import collect_garbage_rarely
from evorun.compute.versions import difference_from


class Shared:
    """A value that many requests hold."""

    def __init__(self, value: Any) -> None:
        self.pickled = pickle.dumps(value)


class Server:
    """Holds one object, which it makes for its first request."""

    def __init__(self, recipe: bytes) -> None:
        collect_garbage_rarely()
        self._recipe, self._servant = recipe, None

    def serve(self, method: str | None, *arguments: bytes) -> bytes | str:
        """The result of one of the object's methods, or in words what went wrong."""
        try:
            if self._servant is None:
                versions, packed = pickle.loads(self._recipe)
                if difference := difference_from(versions):
                    return f"The node {socket.gethostname()} has {difference}. Install the same on every node."
                make, options = pickle.loads(packed)
                self._servant = make(*options)
            return pickle.dumps(method and getattr(self._servant, method)(*map(pickle.loads, arguments)))
        except Exception:
            return f"A worker on {socket.gethostname()} raised an exception.\n\n{traceback.format_exc()}"
