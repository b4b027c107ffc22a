"""One YAML file of settings, and the folders of groups that hold them. Completion reads these without Hydra."""

import importlib.resources
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from evorun.config.migrations import is_saved, migrated
from evorun.config.yaml_files import read_yaml_and_header
from evorun.support.errors import UsageError
from evorun.support.nested import leaves

BUILT_IN = Path(str(importlib.resources.files("evorun.conf"))).resolve()
ROOT = BUILT_IN / "config.yaml"
GROUPS = ("env", "strategy", "optimizer", "policy", "cluster")
GLOBAL, TYPED = "_global_", "the command line"
HEADINGS = (*GROUPS, "rollout", "schedule", "eval", "stop", "checkpoint", "tuning", "hydra")


class Setting(NamedTuple):
    key: str
    value: Any
    origin: str = TYPED


class File(NamedTuple):
    origin: str
    package: str | None  # where its keys go, if its header says
    defaults: list[Any]  # as Hydra takes them, less the choices
    choices: dict[str, Any]  # an option for each group that it overrides
    first_choices: dict[str, Any]  # the same without `override`, which an experiment that it includes can change
    content: dict[Any, Any]
    is_saved: bool  # whether it is a run's, and so whole by itself

    def settings(self, package: str) -> list[Setting]:
        pairs = []
        for key, value in ({package: self.content} if package else self.content).items():
            if isinstance(value, dict):
                pairs += [(f"{key}.{inner}", item) for inner, item in value.items()]
            elif value is not None or key not in HEADINGS:  # a heading with nothing under it sets nothing
                pairs.append((str(key), value))
        return [Setting(key, value, self.origin) for key, value in pairs]

    def settings_as_option(self, group: str) -> list[Setting]:
        """Under its group, unless its header says that its keys are global."""
        return self.settings("" if self.package == GLOBAL else group)


def choices(group: str, folders: Iterable[Path] = (BUILT_IN,)) -> list[str]:
    return sorted({file.stem for folder in folders for file in (folder / group).glob("*.yaml")})


def is_standing_group(name: str) -> bool:
    """Whether it is in the defaults list of every configuration."""
    return name in GROUPS or name.startswith("hydra/")


def flat(settings: list[Setting]) -> dict[str, Any]:
    """The last value of each dotted key."""
    return {key: value for setting in settings for key, value in leaves({setting.key: setting.value})}


def read_option(folder: Path, name: str) -> File:
    """`name` is as in a defaults list, such as env/hopper."""
    path, group = folder / f"{name.removesuffix('.yaml')}.yaml", name.rpartition("/")[0]
    shown = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    origin, package = (f"evorun's {name}.yaml", group or GLOBAL) if folder == BUILT_IN else (shown, None)
    return read_file(path, origin, package, may_choose=path != ROOT and name.partition("/")[0] not in GROUPS)


def read_file(path: Path, origin: str, package: str | None = GLOBAL, may_choose: bool = True) -> File:
    """`may_choose` lets it choose a group also as `env: NAME`, by `env.name`, or without `override`."""
    mapping, header = read_yaml_and_header(path)
    package = found[1] if (found := re.search(r"^#\s*@package +(\S+)", header, re.MULTILINE)) else package
    content = migrated(mapping, for_overriding=True)
    entries, file = content.pop("defaults", None) or [], File(origin, package, [], {}, {}, content, is_saved(content))
    for entry in entries if isinstance(entries, list) else [entries]:
        for key, option in entry.items() if isinstance(entry, dict) else [(entry, None)]:
            if not isinstance(key, str) or not key.strip():
                raise UsageError(f"{path}: cannot use {entry!r} in defaults. Write - FILE, or - env: pendulum.")
            group = key.split()[-1].lstrip("/")
            if not isinstance(entry, dict):  # as in env/hopper
                group, _, option = group.rpartition("/")
            if key.startswith("override ") and is_standing_group(group):
                file.choices[group] = option
            elif may_choose and is_standing_group(group) and "@" not in key:
                file.first_choices[group] = option
            else:
                file.defaults.append({key: option} if isinstance(entry, dict) else key)
    if file.is_saved:
        file.choices.update({group: _nearest_built_in(group, content[group]) for group in GROUPS if content.get(group)})
    elif may_choose and package == GLOBAL:
        file.choices.update({group: name for group in GROUPS if (name := _pop_choice(content, group)) is not None})
    return file


def _pop_choice(content: dict[Any, Any], group: str) -> Any:
    if isinstance(content.get(group), dict):
        return content[group].pop("name", content.pop(f"{group}.name", None))
    return content.pop(f"{group}.name", content.pop(group, None))


def _nearest_built_in(group: str, section: Any) -> Any:
    """A run outlives the user's own options."""
    if not isinstance(section, dict) or section.get("name") in choices(group):
        return section["name"] if isinstance(section, dict) else section
    return {"env": "game" if section.get("opponent") else "gym", "cluster": "local"}.get(group, "custom")
