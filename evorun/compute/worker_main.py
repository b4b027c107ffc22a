"""A worker process: pickled requests on stdin, pickled (result, traceback) replies on stdout.

The first request makes an object; each later one calls a method of it.
"""

import os
import pickle
import queue
import sys
import threading
import traceback
from typing import Any, BinaryIO

from evorun.compute.processes import collect_garbage_rarely
from evorun.compute.streams import survive_closed_output

_GRACE_SECONDS = 0.5


def _read_requests(pipe: BinaryIO, requests: queue.SimpleQueue[Any]) -> None:
    """On a thread of its own, to notice in mid-episode that it is dismissed."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    except (EOFError, pickle.UnpicklingError):
        requests.put(None)
        threading.Event().wait(_GRACE_SECONDS)  # an idle worker closes its environment meanwhile
    except Exception:
        traceback.print_exc()
    os._exit(1)


def main() -> None:
    # What an environment prints goes to stderr, where it cannot corrupt the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    survive_closed_output()
    # A child that an environment forks must not hold the pipe open, and so hide this process's death.
    os.register_at_fork(after_in_child=lambda: os.dup2(2, replies.fileno()))
    collect_garbage_rarely()
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(os.fdopen(os.dup(0), "rb"), requests), daemon=True).start()

    servant = None
    while (request := requests.get()) is not None:
        action, arguments = request
        reply: tuple[Any, str | None] = (None, None)
        try:
            if servant is None:
                servant = action(*arguments)
            else:
                reply = (getattr(servant, action)(*arguments), None)
        except Exception:
            reply = (None, traceback.format_exc())
        try:
            pickle.dump(reply, replies)
            replies.flush()
        except BrokenPipeError:
            break
    if close := getattr(servant, "close", None):
        close()
    os._exit(0)


if __name__ == "__main__":
    main()
