"""Starting a run's loggers, and waiting for them only once it is saved."""

import contextlib
import json
import logging
import os
import pickle
import pkgutil
import threading
import time
from pathlib import Path
from typing import Self

from evorun.compute import interrupts
from evorun.compute.processes import start_module
from evorun.config.schema import BUILT_IN_LOGGERS, Config
from evorun.loggers.base import Logger, Tracked
from evorun.support.errors import UsageError, require_extra

PATIENCE_SECONDS = 20.0  # without a sign of life
_PATIENCE_IF_UNFINISHED = 3.0  # in all: the user or a scheduler wants this process gone
_QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "WANDB_ERROR_REPORTING": "false",
    "DO_NOT_TRACK": "true",
}
_log = logging.getLogger(__name__)


def require_loggers(config: Config) -> None:
    for name in config.all_loggers():
        if name in BUILT_IN_LOGGERS:
            require_extra(name, name)
            continue
        try:
            found = pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise UsageError(f"Cannot import the logger {name}: {error}") from error
        if not (isinstance(found, type) and issubclass(found, Logger)):
            raise UsageError(f"The logger {name} must be a subclass of evorun.loggers.Logger.")


class _Follower:
    def __init__(self, name: str, run: Tracked) -> None:
        self.name, self.alive_at = name, time.monotonic()
        self.process = start_module(
            "evorun.loggers.follower", **_QUIET | {key: os.environ[key] for key in _QUIET if key in os.environ}
        )
        self._catch_up = f"evorun resume {run.path} sends it what it lacks."
        self.listener = threading.Thread(target=self._listen, args=(pickle.dumps((name, run)),), daemon=True)
        self._is_given_up, self._has_recipe = False, threading.Event()
        self.listener.start()

    def _listen(self, recipe: bytes) -> None:
        assert self.process.stdin
        assert self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(recipe)
            self.process.stdin.flush()
        self._has_recipe.set()
        with self.process.stdout as signs:
            for line in signs:
                self.alive_at = time.monotonic()
                if line.strip():
                    self._complain(f"failed ({json.loads(line)})")
        if self.process.wait() and not self._is_given_up:
            self._complain("crashed")

    def _complain(self, what: str) -> None:
        _log.warning("The logger %s %s. The run is not affected, and %s", self.name, what, self._catch_up)

    def dismiss(self) -> None:
        assert self.process.stdin
        self.alive_at = time.monotonic()
        if self._has_recipe.wait(_PATIENCE_IF_UNFINISHED):
            with contextlib.suppress(BrokenPipeError):
                self.process.stdin.close()

    def end(self) -> None:
        if self.listener.is_alive():
            self._is_given_up = True
            self.process.kill()
            self.process.wait()
            self._complain("did not finish")


class Trackers:
    """Each logger reads the run's files from a process of its own, so nothing that it does can reach training."""

    def __init__(self, path: Path, config: Config) -> None:
        self._path, self._config, self._followers = path, config, list[_Follower]()

    def __enter__(self) -> Self:
        return self

    def start(self) -> None:
        config, path = self._config, self._path.absolute()
        name = config.name or (f"{path.parent.name}/{path.name}" if path.name.isdecimal() else path.name)
        for logger in config.all_loggers():
            self._followers.append(_Follower(logger, Tracked(path, name, config.tags, config.plain(), {})))

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        started = time.monotonic()
        try:
            for follower in self._followers:
                follower.dismiss()
            for follower in self._followers:
                if failure:
                    follower.listener.join(max(0, started + _PATIENCE_IF_UNFINISHED - time.monotonic()))
                else:
                    self._wait_for(follower)
        finally:
            for follower in self._followers:
                follower.end()

    def _wait_for(self, follower: _Follower) -> None:
        with interrupts.allowed():
            follower.listener.join(_PATIENCE_IF_UNFINISHED)
            if follower.listener.is_alive():
                _log.info("Waiting for the logger %s. The run is saved, so Ctrl-C is safe.", follower.name)
            while (
                follower.listener.is_alive() and (left := follower.alive_at + PATIENCE_SECONDS - time.monotonic()) > 0
            ):
                follower.listener.join(left)
