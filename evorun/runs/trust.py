"""The one gate between the code that a run's files name, and importing it.

A name is trusted together with the place of its module, so a stranger's `my_envs.py` is not taken for the user's.
"""

import contextlib
import hashlib
import logging
import pkgutil
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import platformdirs
from torch import nn
from torch.optim import Optimizer

from evorun.config.imports import is_installed, module_places, places_within
from evorun.config.schema import Config
from evorun.environments.making import STOCK
from evorun.learners.base import Learner
from evorun.strategies import Strategy
from evorun.support.errors import UsageError
from evorun.support.files import write_atomically

_OUR_PACKAGES = ("evorun.strategies.", "evorun.optim.", "evorun.networks.", "evorun.learners.", "evorun.tasks.")
_BUILT_IN_PACKAGES = (*_OUR_PACKAGES, "gymnasium.wrappers.", STOCK)
_BUILT_IN_KINDS = (gym.Env, nn.Module, Optimizer, Strategy, Learner)
_CLASS_NAME = re.compile(r"([a-z]\w*[.:])+[A-Z]\w*")
_accepted: set["_Code"] = set()  # in this process, whether or not the record could be written
_log = logging.getLogger(__name__)


class Untrusted(UsageError):
    """A run names code that this user has neither trained with nor trusted."""


class _Code(NamedTuple):
    name: str
    places: tuple[Path, ...] | None = ()  # of its module: none if that is installed, and None if it is not found

    def __str__(self) -> str:
        return self.name + (f" (from {', '.join(map(str, self.places))})" if self.places else "")

    @property
    def record(self) -> Path:
        """One file each, so that simultaneous runs cannot lose each other's."""
        return Path(platformdirs.user_data_dir("evorun"), "trusted", f"{_digest(self.name)}-{_digest(str(self))}")

    def describe(self) -> str:
        sources = [file for place in self.places or () for file in (place, *sorted(place.rglob("*.py")))]
        content = _digest([file.read_bytes() for file in sources if file.is_file()])
        return "\n".join([self.name, content, *map(str, self.places or ())])

    def is_trusted(self) -> bool:
        if self in _accepted or self.record.exists():
            return True
        records = self.record.parent.glob(f"{_digest(self.name)}-*")
        return any(self.places is None or self._has_moved_here(file.read_text("utf-8")) for file in records)

    def _has_moved_here(self, record: str) -> bool:
        """The same sources, gone from their trusted place, and now in the folder that the user works in."""
        was, now = record.splitlines(), self.describe().splitlines()
        is_here = [place.parent for place in self.places or ()] == [Path.cwd()]
        return is_here and was[:2] == now[:2] and not any(Path(place).exists() for place in was[2:])


def require_trusted(
    run: Path,
    config: Config,
    trust: bool,
    more_names: Iterable[str] = (),
    joins_cluster: bool = False,
    starts_loggers: bool = False,
) -> None:
    """Refuse a run that names a stranger's code, unless `trust` accepts that. Nothing of it is imported here."""
    named = _foreign_code(config, more_names, joins_cluster) + _loggers(config) * starts_loggers
    if not trust and (unknown := [code for code in named if not code.is_trusted()]):
        raise Untrusted(
            f"{run} would run code that you have neither trained with nor trusted: {', '.join(map(str, unknown))}. "
            "If you trust it, add --trust, or trust=True in Python; that is remembered."
        )
    _remember(named)


def remember_own(config: Config) -> None:
    """For a configuration that the user has composed. A process with another import path will use `import_from`."""
    named = _foreign_code(config, (), joins_cluster=True) + _loggers(config)
    copies = [_Code(code.name, places_within(code.name, config.import_from)) for code in named]
    _remember([*named, *(copy for copy in copies if copy.places)])


def remember_destinations(config: Config) -> None:
    _remember(_cluster(config) + _loggers(config))


def _foreign_code(config: Config, more_names: Iterable[str], joins_cluster: bool) -> list[_Code]:
    names = [*config.named_code(), *more_names]
    found = [_located(name, config.import_from) for name in dict.fromkeys(names) if not _is_built_in(name)]
    return found + _cluster(config) * joins_cluster


def _cluster(config: Config) -> list[_Code]:
    """It gets the user's files, and its replies are pickles."""
    address, files = config.cluster.address, " and ".join(config.cluster.files)
    sent = f", which gets {files} from {config.import_from}" if files else ""
    return [_Code(f"the Ray cluster at {address}{sent}")] if address else []


def _loggers(config: Config) -> list[_Code]:
    """A tracker may send the run to a server, under the user's account."""
    trackers = [_Code(f"the tracker {name}") for name in config.loggers if name in ("mlflow", "wandb")]
    return trackers + [_located(name, config.import_from) for name in config.own_loggers()]


def _is_built_in(name: str) -> bool:
    """By what the name leads to, since a dotted name can reach `os.system` through any module that imports `os`."""
    if not (_CLASS_NAME.fullmatch(name) and name.replace(":", ".").startswith(_BUILT_IN_PACKAGES)):
        return False
    with contextlib.suppress(ImportError, AttributeError, ValueError, TypeError, gym.error.Error):
        found = pkgutil.resolve_name(name)
        return issubclass(found, _BUILT_IN_KINDS) and f"{found.__module__}.".startswith(_BUILT_IN_PACKAGES)
    return False


def _located(name: str, import_from: str | None) -> _Code:
    places = module_places(name, import_from)
    return _Code(name, None if places is None else tuple(place for place in places if not is_installed(place)))


def _remember(named: list[_Code]) -> None:
    for code in named:
        _accepted.add(code)
        try:
            if code.places is not None:
                code.record.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(code.record, code.describe().encode())
        except OSError as error:
            _log.warning("Cannot remember that you trust %s (%s). Later commands will need --trust.", code, error)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]
