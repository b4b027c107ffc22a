"""One YAML file of settings, and the folders of groups that hold them. Completion reads these without Hydra."""

import importlib.resources
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from evorun.config.migrations import migrated
from evorun.config.yaml_files import read_yaml_and_header
from evorun.support.errors import UsageError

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
    defaults: list[Any]  # as Hydra takes them, less `choices`
    choices: dict[str, Any]  # an option for each group that it overrides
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


def choices(group: str, folders: Iterable[Path] = (BUILT_IN,)) -> list[str]:
    return sorted({file.stem for folder in folders for file in (folder / group).glob("*.yaml")})


def is_standing_group(name: str) -> bool:
    """Whether it is in the defaults list of every configuration."""
    return name in GROUPS or name.startswith("hydra/")


def read_file(path: Path, origin: str, package: str | None) -> File:
    """At the top level a group can also be chosen as `env: NAME`, by `env.name`, or without `override`."""
    mapping, header = read_yaml_and_header(path)
    package = found[1] if (found := re.search(r"^#\s*@package +(\S+)", header, re.MULTILINE)) else package
    content, defaults, chosen = migrated(mapping, for_overriding=True), [], {}
    entries = content.pop("defaults", None) or []
    for entry in entries if isinstance(entries, list) else [entries]:
        for key, option in entry.items() if isinstance(entry, dict) else [(entry, None)]:
            if not isinstance(key, str) or not key.strip():
                raise UsageError(f"{path}: cannot use {entry!r} in defaults. Write - FILE, or - env: pendulum.")
            if isinstance(entry, dict) and is_standing_group(group := key.split()[-1].lstrip("/")) and path != ROOT:
                chosen[group] = option
            else:
                defaults.append({key: option} if isinstance(entry, dict) else key)
    is_saved = "format_version" in content and isinstance(content.get("env"), dict) and "xml_checksum" in content["env"]
    if is_saved:
        chosen |= {group: _nearest_built_in(group, content.get(group)) for group in GROUPS if content.get(group)}
    elif package == GLOBAL:
        chosen |= {group: name for group in GROUPS if (name := _pop_choice(content, group)) is not None}
    return File(origin, package, defaults, chosen, content, is_saved)


def _pop_choice(content: dict[Any, Any], group: str) -> Any:
    if isinstance(content.get(group), dict):
        return content[group].pop("name", content.pop(f"{group}.name", None))
    return content.pop(f"{group}.name", content.pop(group, None))


def _nearest_built_in(group: str, section: Any) -> Any:
    """A run outlives the user's own options."""
    if not isinstance(section, dict) or section.get("name") in choices(group):
        return section["name"] if isinstance(section, dict) else section
    return {"env": "game" if section.get("opponent") else "gym", "cluster": "local"}.get(group, "custom")
