"""Ray's driver, in a helper process.

Ray takes over signals, keeps trying a dead address for many minutes, and exits without a word when its own node
dies. The process that holds a run's state must survive all that.
"""

import functools
import itertools
import os
import time
from typing import Any

import ray

from evorun.cluster.serving import Shared, serve
from evorun.support.processes import ONE_THREAD

_POLL_SECONDS = 0.1
_REPORT_SECONDS = 2


class Driver:
    """Requests are Ray tasks. They hold no state, so Ray runs those of a dead worker or node elsewhere."""

    def __init__(self, recipe: bytes, limit: int | None, retries: int) -> None:
        self._packed_recipe, self._limit, self._retries = recipe, limit, retries
        for output in (1, 2):  # Ray keeps its logs in files too
            os.dup2(os.open(os.devnull, os.O_WRONLY), output)

    def join(self, address: str, folder: str | None) -> str | None:
        """Workers start in a copy of `folder`. Returns what went wrong, if anything did."""
        runtime_env = {"env_vars": ONE_THREAD, **({"working_dir": folder} if folder else {})}
        try:
            ray.init(address, log_to_driver=False, runtime_env=runtime_env)
        except Exception as error:
            return " ".join(str(error).split()).rstrip(".") or type(error).__name__
        self._recipe = ray.put(self._packed_recipe)
        self._task: Any = ray.remote(serve).options(num_cpus=1, max_retries=self._retries, enable_task_events=False)
        return None

    def cpus(self) -> int:
        return int(ray.cluster_resources().get("CPU", 0))

    def begin(self, method: str | None, requests: list[list[bytes | Shared]]) -> list[Any] | None:
        """Returns as `go_on` does."""
        put = functools.cache(lambda shared: ray.put(shared.pickled))  # Ray sends it once to each node that needs it
        tasks = ([method, *(put(part) if isinstance(part, Shared) else part for part in parts)] for parts in requests)
        self._waiting, self._running, self._replies = enumerate(tasks), dict[Any, int](), dict[int, Any]()
        return self.go_on()

    def go_on(self) -> list[Any] | None:
        """All the replies in order, or the first failure alone, or after a while None."""
        running, deadline = self._running, time.monotonic() + _REPORT_SECONDS
        while time.monotonic() < deadline:
            for index, task in itertools.islice(self._waiting, self._limit and self._limit - len(running)):
                running[self._task.remote(self._recipe, *task)] = index
            if not running:
                return [self._replies.pop(index) for index in range(len(self._replies))]
            wanted = 1 if len(running) == self._limit else len(running)  # each wait costs a look at all tasks
            done, _ = ray.wait(list(running), num_returns=wanted, timeout=_POLL_SECONDS)
            replies = self._fetch(done)
            if failure := next((reply for reply in replies if reply[1]), None):
                return [failure]
            self._replies.update(zip(map(running.pop, done), replies, strict=True))
        return None

    def _fetch(self, done: list[Any]) -> list[Any]:
        try:
            return ray.get(done)
        except (ray.exceptions.WorkerCrashedError, ray.exceptions.NodeDiedError, ray.exceptions.OutOfMemoryError):
            lost = f"The same episodes lost their worker {1 + self._retries} times."
            return [(None, f"{lost} The environment may have crashed, or memory may have run out.")]
        except ray.exceptions.RayTaskError as error:  # `serve` catches all but the failure to import it
            return [(None, f"A node cannot load evorun. Install it on every node.\n\n{error}")]
        except ray.exceptions.RayError as error:
            return [(None, f"The cluster could not run a task.\n\n{error}")]

    def close(self) -> None:
        ray.shutdown()
