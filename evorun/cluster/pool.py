"""A pool of workers on a Ray cluster."""

import logging
import pickle
import socket
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from evorun.cluster.address import endpoint, resolved
from evorun.cluster.serving import Shared
from evorun.cluster.shipping import stage
from evorun.support.errors import RunError, UsageError
from evorun.support.imports import require_extra
from evorun.support.versions import installed_versions
from evorun.support.workers import WorkerDied, WorkerPool

RETRIES = 4  # not without end: an environment that crashes its process would do so everywhere
# Else a driver connects to a public address to learn its own, which it has from its node anyway.
OFFLINE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
_log = logging.getLogger(__name__)


class Destination(NamedTuple):
    address: str
    timeout: float
    files: dict[Path, Path]  # for the workers' folder, as `stage` takes them
    most_workers: int | None


def _driver(*arguments: Any) -> Any:
    from evorun.cluster.driver import Driver  # only the helper imports Ray

    return Driver(*arguments)


class RayPool:
    """It joins the cluster at once, so that a run is refused before it has a folder."""

    def __init__(self, destination: Destination, make: Callable[..., Any], *arguments: Any) -> None:
        require_extra("ray", "ray")
        self._address, self._limit, self._has_warned = resolved(destination.address), destination.most_workers, False
        recipe = pickle.dumps((installed_versions(), pickle.dumps((make, arguments))))
        self._helper = WorkerPool(1, _driver, recipe, self._limit, RETRIES, variables=OFFLINE)
        with tempfile.TemporaryDirectory() as folder:
            stage(destination.files, Path(folder))
            try:
                self._join(folder if destination.files else None, destination.timeout)
            except BaseException:
                self.close()
                raise

    def _join(self, folder: str | None, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        try:
            if target := endpoint(self._address):
                socket.create_connection(target, timeout).close()  # Ray would not say that it was refused
            self._helper.start()
            (reason,) = self._helper.each("join", [(self._address, folder)], max(0, deadline - time.monotonic()))
        except TimeoutError:
            reason = f"no success within cluster.timeout={timeout:g} s"
        except OSError as error:
            reason = error.strerror
        except WorkerDied:
            reason = "Ray gave up"
        if reason:
            raise UsageError(
                f"Cannot join a Ray cluster at {self._address}: {reason}. "
                "Check it with ray status, on one of its nodes; evorun must run on one too."
            )

    def _ask(self, method: str, *arguments: Any) -> Any:
        try:
            return self._helper.each(method, [arguments])[0]
        except WorkerDied:
            raise RunError(
                f"Lost the Ray cluster at {self._address}: its head, or this machine's node, has gone. "
                "Resume when it is back, or with cluster=local."
            ) from None

    @property
    def count(self) -> int:
        """As of now: nodes may join and leave."""
        cpus = self._cpus()
        return max(1, min(cpus, self._limit or cpus))

    def _cpus(self) -> int:
        cpus: int = self._ask("cpus")
        if not cpus and not self._has_warned:
            _log.warning("The cluster has no CPUs. Waiting for a node to join; Ctrl-C saves and stops.")
        self._has_warned = not cpus
        return cpus

    def start(self) -> None:
        self.map(None, [()] * self.count)

    def share(self, value: Any) -> Shared:
        return Shared(value)

    def map(self, method: str | None, requests: Iterable[tuple[Any, ...]]) -> list[Any]:
        packed = [[part if isinstance(part, Shared) else pickle.dumps(part) for part in parts] for parts in requests]
        replies = self._ask("begin", method, packed)
        while replies is None:
            self._cpus()
            replies = self._ask("go_on")
        if replies and (failure := replies[0][1]):
            raise RunError(failure)
        return [pickle.loads(result) for result, _ in replies]

    def memory_needed(self, each: float) -> float:
        return self._helper.memory_needed(0)

    def close(self) -> None:
        """Ray ends a driver's tasks with it."""
        self._helper.close()
