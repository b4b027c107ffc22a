"""Where a run's work is done: on which device, and by which workers."""

import contextlib
import copy
import functools
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evorun.compute.arrays import HOST
from evorun.compute.cluster.pool import Destination, RayPool
from evorun.compute.cluster.shipping import own_modules
from evorun.compute.devices import usable_device
from evorun.compute.threads import usable_cores
from evorun.compute.workers import Pool, WorkerPool
from evorun.config.schema import Config
from evorun.support.errors import UsageError

_log = logging.getLogger(__name__)


class Compute:
    """`workers` are those of this machine."""

    def __init__(self, config: Config, workers: int) -> None:
        self._config, self.device, self.on_cluster = config, usable_device(config.device), config.cluster.name == "ray"
        self.workers = min(workers, usable_cores()) if self.on_cluster else workers
        self.episode_device = HOST if self.on_cluster else self.device
        self._opened = contextlib.ExitStack()

    def on_host(self) -> "Compute":
        """The same workers, without a GPU."""
        other = copy.copy(self)
        other.device = other.episode_device = HOST
        return other

    def abandon(self) -> None:
        """Leave the cluster, for a run that has been refused after it had joined."""
        self._opened.close()

    def pools(self, most_workers: int) -> Callable[..., Pool]:
        """What makes a pool, from the class that its workers hold and that class's arguments."""
        if self.on_cluster:
            return functools.partial(self._ray_pool, min(self._config.workers or most_workers, most_workers))
        return functools.partial(WorkerPool, min(self.workers, most_workers))

    def keywords_for_workers(self) -> dict[str, Any]:
        place = self._model_place()
        return {**self._config.env.kwargs, **({"xml_file": f"./{place}"} if place else {})}

    def _ray_pool(self, most_workers: int, make: Callable[..., Any], *arguments: Any) -> Pool:
        pool = RayPool(self._destination(most_workers), make, *arguments)
        self._opened.callback(pool.close)
        workers = pool.count
        _log.info("Joined the Ray cluster, with %d worker%s for this run.", workers, "s" * (workers != 1))
        if self.device != HOST:
            _log.info("Episodes are played on the cluster's CPUs, and only the update runs on %s.", self.device)
        return pool

    def require_reachable(self) -> None:
        if self.on_cluster:
            RayPool(self._destination(1), dict).close()

    def _destination(self, most_workers: int) -> Destination:
        """The workers' folder stands for that of the user's modules."""
        config, cluster = self._config, self._config.cluster
        files = {Path(name): Path(str(config.import_from), name) for name in cluster.files}
        if missing := next((path for path in files.values() if not path.exists()), None):
            raise UsageError(f"cluster.files lists {missing}, which does not exist.")
        files |= {Path(path.name): path for path in own_modules(config.named_code())}
        if place := self._model_place():
            files[place] = Path(config.env.kwargs["xml_file"])
        return Destination(str(cluster.address), cluster.timeout, files, most_workers)

    def _model_place(self) -> Path | None:
        """For the user's own MuJoCo model: beside the files that it refers to, if those can travel too."""
        env, folder = self._config.env, self._config.import_from
        if not (self.on_cluster and env.xml_checksum):
            return None
        model = Path(os.path.normpath(env.kwargs["xml_file"]))
        return model.relative_to(folder) if folder and model.is_relative_to(folder) else Path("own-model", model.name)
