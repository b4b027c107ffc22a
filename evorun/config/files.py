"""Reading and writing YAML configuration files."""

import functools
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from evorun.config.interpolation import escaped
from evorun.config.migrations import migrated
from evorun.config.overrides import Setting, layered
from evorun.config.schema import Config
from evorun.config.yaml_files import read_yaml
from evorun.support.errors import UsageError


def to_yaml(config: Config) -> str:
    return OmegaConf.to_yaml(escaped(config.plain()))


def read_mapping(path: Path, typed_by_user: bool = False) -> dict[Any, Any]:
    """Data that OmegaConf can hold."""
    mapping = read_yaml(path, typed_by_user)
    try:
        OmegaConf.create(mapping)
    except (OmegaConfBaseException, RecursionError) as error:
        raise UsageError(f"{path}: {str(error).splitlines()[0][:200]}") from error
    return mapping


def read_layers(paths: list[Path]) -> list[Setting]:
    """Several files, of which the later ones win."""
    return functools.reduce(layered, map(read_settings, paths), [])


def read_settings(path: Path) -> list[Setting]:
    """A user's file as overrides. A group is chosen by `env: NAME`, by `env.name`, or in a `defaults` list."""
    mapping, settings = migrated(read_mapping(path, typed_by_user=True), for_overriding=True), []
    defaults = mapping.pop("defaults", None) or []
    for entry in defaults if isinstance(defaults, list) else [defaults]:
        if isinstance(entry, dict):
            settings += [Setting(str(key).split()[-1].lstrip("/"), name) for key, name in entry.items()]
        elif entry != "_self_":
            raise UsageError(f"{path}: cannot use {entry!r} in defaults. Write entries such as - env: pendulum.")
    for key, value in mapping.items():
        if isinstance(value, dict):
            settings += [Setting(f"{key}.{inner}", item) for inner, item in value.items()]
        elif value is not None or "." in str(key):  # a heading with nothing under it sets nothing
            settings.append(Setting(str(key), value))
    return settings
