"""Which files a command line selects, in which order, and for which keys: Hydra's defaults list."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hydra import MissingConfigException, version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.utils import create_config_search_path
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from evorun.config.files import (
    BUILT_IN,
    GLOBAL,
    HEADINGS,
    File,
    Setting,
    choices,
    is_standing_group,
    read_file,
    read_option,
)
from evorun.config.schema import Config
from evorun.support.errors import UsageError, require_extra, suggestion

_MAX_FILES = 100
_SINGLE_VALUES = Config.model_fields.keys() - {*HEADINGS}
_ROOT, _NAMED = "_root_", "_file_{}_"
_EXTRAS = {"joblib": "joblib_launcher", "optuna": "optuna_sweeper", "slurm": "submitit_launcher"}


class Layer(NamedTuple):
    name: str  # as in a defaults list, such as env/hopper
    file: File
    settings: list[Setting]
    is_ours: bool
    chosen_later: set[str] | None  # for a file under --config, the groups that later ones choose


class Selection(NamedTuple):
    layers: list[Layer]
    chosen: dict[str, Any]  # by group

    def options(self, group: str) -> list[Layer]:
        """The group's chosen one, after those that it extends."""
        return [layer for layer in self.layers if layer.name.startswith(f"{group}/")]


class _Folder(FileConfigSource):
    """Hydra gets each file's defaults list alone, and from our reader."""

    @staticmethod
    def scheme() -> str:
        return "evorun"

    def load_config(self, config_path: str) -> ConfigResult:
        file = read_option(Path(self.path), config_path)
        return ConfigResult(self.provider, self.full_path(), _for_hydra(file), {"package": file.package})


def _for_hydra(file: File) -> Any:
    chosen = file.first_choices | file.choices
    overrides = [{f"override /{g}@{GLOBAL}.{g.replace('/', '.')}": str(name)} for g, name in chosen.items()]
    return OmegaConf.create({"defaults": [*file.defaults, *["_self_"] * ("_self_" not in file.defaults), *overrides]})


class Sources:
    """The files of `--config`, read once, and the folders to find groups in."""

    def __init__(self, files: Sequence[Path] = (), folders: Sequence[Path] = ()) -> None:
        if missing := next((folder for folder in folders if not folder.is_dir()), None):
            raise UsageError(f"--config-dir {missing} is not a folder.")
        self.folders = [BUILT_IN, *folders]
        self._files: list[tuple[File, int]] = []  # each with the number of the --config that led to it
        self._roots = [self._read(path, number) for number, path in enumerate(files)]
        self.folders = list(dict.fromkeys(folder.resolve() for folder in self.folders))
        self._selections: dict[tuple[Any, ...], Selection] = {}

    def _read(self, path: Path, number: int, depth: int = 0) -> str:
        """A name in its defaults list is first looked for beside it. Its folder then also holds groups."""
        if len(self._files) + depth > _MAX_FILES:
            raise UsageError(f"{path} extends itself, or is one of over {_MAX_FILES} files. Check its defaults list.")
        file, entries, after_files = read_file(path, str(path)), [], 0
        for entry in file.defaults:
            beside = path.parent / (str(entry) if str(entry).endswith((".yaml", ".yml")) else f"{entry}.yaml")
            if isinstance(entry, str) and re.fullmatch(r"[^/]+|\.\.?/.*", entry) and beside.is_file():
                entries.append(self._read(beside, number, depth + 1))
                after_files = len(entries)
            elif entry not in ("config", "/config"):  # ours, which every file extends
                entries.append(entry)
        if entries or any(name not in choices(group) for group, name in (file.first_choices | file.choices).items()):
            self.folders.append(path.parent)
        if file.first_choices:  # in a file of their own, since Hydra lets a later entry override an earlier one
            entries.insert(
                after_files, self._kept(File(file.origin, GLOBAL, [], file.first_choices, {}, {}, False), number)
            )
        return self._kept(file._replace(defaults=entries, first_choices={}), number)

    def _kept(self, file: File, number: int) -> str:
        self._files.append((file, number))
        return _NAMED.format(len(self._files) - 1)

    def is_group(self, key: str) -> bool:
        return is_standing_group(key) or (key not in _SINGLE_VALUES and bool(choices(key, self.folders)))

    def loader(self) -> ConfigLoaderImpl:
        version.setbase("1.3")
        setup_globals()
        Plugins.instance().register(_Folder)
        search_path = create_config_search_path(None)
        for folder in reversed(self.folders):
            search_path.prepend("evorun", f"evorun://{folder}")
        return ConfigLoaderImpl(search_path)

    def select(self, picks: Sequence[str], is_partial: bool = False) -> Selection:
        """`picks` are overrides of groups. With `is_partial`, a mandatory group may be left open."""
        if (key := (is_partial, *picks)) not in self._selections:
            self._selections[key] = self._select(list(picks), RunMode.MULTIRUN if is_partial else RunMode.RUN)
        return self._selections[key]

    def _select(self, picks: list[str], mode: RunMode) -> Selection:
        named = {_NAMED.format(index): entry for index, entry in enumerate(self._files)}
        try:
            ConfigStore.instance().store(_ROOT, {"defaults": ["config", *self._roots]})
            for name, (file, _) in named.items():
                ConfigStore.instance().store(name, _for_hydra(file), package=file.package)
            found = self.loader().compute_defaults_list(_ROOT, picks, mode)
        except UsageError:
            raise
        except (HydraException, OmegaConfBaseException, ValueError, RecursionError) as error:
            message = self._explained(error)
            raise UsageError(re.sub(r"_file_\d+_", lambda name: named[name[0]][0].origin, message)) from error
        layers = []
        for name, package in ((str(default.config_path), default.package or "") for default in found.defaults):
            folders = [folder for folder in self.folders if (folder / f"{name.removesuffix('.yaml')}.yaml").is_file()]
            if name in named:
                file, number = named[name]
                later = {group for other, index in self._files if index > number for group in other.choices}
                layers.append(Layer(name, file, file.settings(package), False, later))
            elif folders[1:] and folders[0] == BUILT_IN and name != "config":
                raise UsageError(f"{folders[1] / name}.yaml has the name of evorun's own {name}. Rename it.")
            elif folders:  # the others are Hydra's own
                file = read_option(folders[0], name)
                layers.append(Layer(name, file, file.settings(package), folders[0] == BUILT_IN, None))
        return Selection(layers, found.overrides.known_choices)

    def _explained(self, error: Exception) -> str:
        if isinstance(error, RecursionError):
            return "A file extends itself through its defaults list. Take it out of that list."
        if not isinstance(error, MissingConfigException):
            return " ".join(str(error).split())
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if group.startswith("hydra/") and (extra := re.sub("submitit_.*", "slurm", name)) in _EXTRAS:
            require_extra(extra, f"hydra_plugins.hydra_{_EXTRAS[extra]}")
        if not (options := self.loader().get_group_options(group) if group else []):
            return f"{str(error).splitlines()[0]}. Put it beside that file, or add its folder with --config-dir."
        hint = " For any other, write env=gym env.id=ID or env=game env.id=NAME." * (group == "env")
        return f"There is no {group}={name}. {suggestion(name.lower(), options)}{hint}"
