"""A pool whose requests are Ray tasks. They hold no state, so Ray runs those of a dead worker or node elsewhere."""

import itertools
import logging
import pickle
from collections.abc import Callable, Iterable
from typing import Any

import ray

from evorun.cluster.serving import serve
from evorun.support import interrupts
from evorun.support.errors import RunError
from evorun.support.versions import installed_versions
from evorun.support.workers import result_of

RETRIES = 4  # not without end: an environment that crashes its process would do so everywhere
_POLL_SECONDS = 0.1
_log = logging.getLogger(__name__)


class RayPool:
    """For a connected driver, which `close` disconnects. At most `limit` requests run at once, if one is given."""

    def __init__(self, limit: int | None, make: Callable[..., Any], *arguments: Any) -> None:
        self._limit, self._has_warned = limit, False
        self._recipe = self.share((installed_versions(), pickle.dumps((make, arguments))))
        self._task: Any = ray.remote(serve).options(num_cpus=1, max_retries=RETRIES, enable_task_events=False)

    @property
    def count(self) -> int:
        """As of now: nodes may join and leave."""
        cpus = self._cpus()
        return max(1, min(cpus, self._limit or cpus))

    def _cpus(self) -> int:
        with interrupts.deferred():
            cpus = int(ray.cluster_resources().get("CPU", 0))
        if not cpus and not self._has_warned:
            _log.warning("The cluster has no CPUs. Waiting for a node to join; Ctrl-C saves and stops.")
        self._has_warned = not cpus
        return cpus

    def start(self) -> None:
        self.map(None, [()] * self.count)

    def share(self, value: Any) -> Any:
        """Ray sends it once to each node that needs it. As a pickle, since Ray's own arrays are read-only."""
        with interrupts.deferred():
            return ray.put(pickle.dumps(value))

    def map(self, method: str | None, requests: Iterable[tuple[Any, ...]]) -> list[Any]:
        waiting = enumerate(requests)
        running: dict[Any, int] = {}
        results: dict[int, Any] = {}
        with interrupts.deferred():  # Ray's own waits would swallow a signal's exception
            while True:
                for index, request in itertools.islice(waiting, self._limit and self._limit - len(running)):
                    packed = (part if isinstance(part, ray.ObjectRef) else pickle.dumps(part) for part in request)
                    running[self._task.remote(self._recipe, method, *packed)] = index
                if not running:
                    return [results[index] for index in range(len(results))]
                wanted = 1 if len(running) == self._limit else len(running)  # each wait costs a look at all tasks
                done, _ = ray.wait(list(running), num_returns=wanted, timeout=_POLL_SECONDS)
                interrupts.check()
                results.update(zip(map(running.pop, done), map(result_of, _replies(done)), strict=True))
                if not done:
                    self._cpus()

    def memory_needed(self, each: float) -> float:
        return 0

    def close(self) -> None:
        ray.shutdown()  # which also ends the running tasks


def _replies(done: list[Any]) -> list[Any]:
    try:
        return ray.get(done)
    except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
        raise RunError(
            f"The same episodes lost their worker {1 + RETRIES} times. "
            "The environment may have crashed, or memory may have run out."
        ) from error
    except ray.exceptions.RayError as error:
        raise RunError(f"The cluster could not run a task. Every node needs evorun installed.\n\n{error}") from error
