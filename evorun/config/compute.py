"""Where a run's work is done: on which device, and by which workers."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evorun.cluster.pool import Destination, RayPool
from evorun.cluster.shipping import own_modules
from evorun.config.schema import Config
from evorun.rollouts.environments import EnvSpec
from evorun.support.arrays import HOST
from evorun.support.errors import UsageError
from evorun.support.threads import usable_cores
from evorun.support.workers import Pool, WorkerPool

_log = logging.getLogger(__name__)


class Compute:
    """`device` is from `usable_device`. `workers` are those of this machine."""

    def __init__(self, config: Config, device: str, workers: int) -> None:
        self._config, self.device, self.on_cluster = config, device, config.cluster.name == "ray"
        self.workers = min(workers, usable_cores()) if self.on_cluster else workers
        self.episode_device = HOST if self.on_cluster else device
        self._opened = contextlib.ExitStack()

    def abandon(self) -> None:
        """Leave the cluster, for a run that has been refused after it had joined."""
        self._opened.close()

    def pools(self, most_workers: int) -> Callable[..., Pool]:
        """What makes a pool, from the class that its workers hold and that class's arguments."""
        return self._ray_pool if self.on_cluster else functools.partial(WorkerPool, min(self.workers, most_workers))

    def for_workers(self, environment: EnvSpec) -> EnvSpec:
        if model := self._travelling_model():
            return dataclasses.replace(
                environment, kwargs={**environment.kwargs, "xml_file": f"./{self._place(model)}"}
            )
        return environment

    def _ray_pool(self, make: Callable[..., Any], *arguments: Any) -> Pool:
        cluster = self._config.cluster
        destination = Destination(str(cluster.address), cluster.timeout, self._travelling_files(), self._config.workers)
        pool = self._opened.enter_context(contextlib.closing(RayPool(destination, make, *arguments)))
        workers = pool.count
        _log.info("Joined the Ray cluster, with %d worker%s for this run.", workers, "s" * (workers != 1))
        if self.device != HOST:
            _log.info("Episodes are played on the cluster's CPUs, and only the update runs on %s.", self.device)
        return pool

    def _travelling_files(self) -> dict[Path, Path]:
        data = [*map(Path, self._config.cluster.files), *filter(None, [self._travelling_model()])]
        if missing := next((path for path in data if not path.exists()), None):
            raise UsageError(f"cluster.files lists {missing}, which does not exist.")
        modules = {Path(path.name): path for path in own_modules(self._config.named_code())}
        return modules | {self._place(path): path for path in data}

    def _travelling_model(self) -> Path | None:
        """The user's own MuJoCo model. The files that it refers to can go with it in `cluster.files`."""
        env = self._config.env
        return Path(env.kwargs["xml_file"]) if self.on_cluster and env.xml_checksum else None

    def _place(self, path: Path) -> Path:
        """In the workers' folder, which stands for that of the user's modules, or else for the model's."""
        model = self._travelling_model()
        roots = [root for root in (self._config.import_from, model and model.parent) if root]
        return path.relative_to(next((root for root in roots if path.is_relative_to(root)), path.parent))
