"""A pool of workers on a Ray cluster."""

import logging
import math
import pickle
import socket
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evorun.compute import watching
from evorun.compute.cluster.serving import Shared
from evorun.compute.cluster.shipping import stage
from evorun.compute.versions import installed_versions
from evorun.compute.workers import WorkerDied, WorkerPool
from evorun.config.addresses import endpoint, resolved
from evorun.support.errors import RunError, UsageError, require_extra

RETRIES = 4  # not without end: an environment that crashes its process would do so everywhere
# Else a driver connects to a public address to learn its own, which it has from its node anyway.
OFFLINE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
# Under uv run, Ray would else upload the whole current folder, and make its own venv on each node.
_VARIABLES = {**OFFLINE, "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
_PATIENCE_SECONDS = 5
_log = logging.getLogger(__name__)


class Destination(NamedTuple):
    address: str
    timeout: float
    files: dict[Path, Path]  # for the workers' folder, as `stage` takes them
    most_workers: int


def _driver(*arguments: Any) -> Any:
    from evorun.compute.cluster.driver import Driver  # only the helper imports Ray

    return Driver(*arguments)


class RayPool:
    """It joins the cluster at once, so that a run is refused before it has a folder."""

    def __init__(self, destination: Destination, make: Callable[..., Any], *arguments: Any) -> None:
        require_extra("ray", "ray")
        self._address = resolved(destination.address)
        recipe = pickle.dumps((installed_versions(), pickle.dumps((make, arguments))))
        self._helper = WorkerPool(1, _driver, recipe, destination.most_workers, RETRIES, variables=_VARIABLES)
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
        return int(self._ask("census")[1])

    def start(self) -> None:
        """Workers that find no free CPU soon join in when they do."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            self.map(None, [])
            present, wanted = self._ask("census")
            if present >= wanted or time.monotonic() > deadline:
                break
            time.sleep(0.05)
        self.map(None, [()] * max(1, present))

    def share(self, value: Any) -> Shared:
        return Shared(value)

    def map(self, method: str | None, requests: Iterable[tuple[Any, ...]], episodes: Sequence[int] = ()) -> list[Any]:
        packed = [[part if isinstance(part, Shared) else pickle.dumps(part) for part in parts] for parts in requests]
        results, warn_at = self._ask("begin", method, packed), time.monotonic() + _PATIENCE_SECONDS
        reported = 0
        while results is None:
            if episodes:
                reported = self._report(episodes, reported)
            if self._ask("census")[0]:
                warn_at = time.monotonic() + _PATIENCE_SECONDS
            elif time.monotonic() > warn_at:
                _log.warning("Waiting for a free CPU on the cluster. Ctrl-C saves and stops.")
                warn_at = math.inf
            results = self._ask("go_on")
        if isinstance(results, str):
            raise RunError(results)
        watching.played(sum(episodes) - reported)
        return list(map(pickle.loads, results))

    def _report(self, episodes: Sequence[int], reported: int) -> int:
        finished = sum(episodes[number] for number in self._ask("finished"))
        try:
            watching.played(finished - reported)
        except watching.OutOfTime:
            self._ask("abandon")
            raise
        return finished

    def memory_needed(self, each: float) -> float:
        return self._helper.memory_needed(0)

    def close(self) -> None:
        """Ray ends a driver's workers with it."""
        self._helper.close()
