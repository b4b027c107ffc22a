"""Reading and writing YAML configuration files."""

import io
import re
import unicodedata
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from evorun.config.migrations import migrated
from evorun.config.overrides import Setting
from evorun.config.schema import Config
from evorun.support.errors import UsageError

MAX_BYTES = 1_000_000
# Before a key or after its colon. It looks like a space, but YAML takes it for a letter.
_FALSE_SPACE = re.compile(r"[ -]*(?:[\w.]+:)?[^\S \t]")


def to_yaml(config: Config) -> str:
    return OmegaConf.to_yaml(_escaped(config.plain()))


def _escaped(value: Any) -> Any:
    """Resolved text that looks like an interpolation must not be read back as one."""
    if isinstance(value, dict):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value


def read_mapping(path: Path, typed_by_user: bool = False) -> dict[Any, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UsageError(f"{path} is over 1 MB, too large for a configuration. Is it the right file?")
        if typed_by_user:
            _refuse_false_spaces(path, yaml.reader.Reader(content).prefix(len(content)))
        root = yaml.compose(content, yaml.SafeLoader)
        if root is None:
            return {}
        if not isinstance(root, yaml.MappingNode):
            raise UsageError(f"{path} must hold lines of the form key: value, such as env: pendulum.")
        if _expanded_size(root, {}) > MAX_BYTES:
            raise UsageError(f"The aliases in {path} expand to over 1 MB. Write the values out instead.")
        loaded: Any = OmegaConf.to_container(OmegaConf.load(io.BytesIO(content)))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = f", line {mark.line + 1}" if mark else ""
        raise UsageError(f"{path}{line}: not valid YAML: {error.problem}.") from error
    except yaml.reader.ReaderError as error:
        raise UsageError(f"{path}, position {error.position}: {error.reason}. Save it as UTF-8 text.") from error
    except RecursionError as error:
        raise UsageError(f"{path} is nested too deeply, or has an alias that contains itself.") from error
    except (OmegaConfBaseException, yaml.YAMLError) as error:
        raise UsageError(f"{path}: {str(error).splitlines()[0]}") from error
    return dict(loaded)


def _refuse_false_spaces(path: Path, text: str) -> None:
    for number, line in enumerate(text.lstrip("\ufeff").splitlines(), 1):
        if found := _FALSE_SPACE.match(line):
            name = unicodedata.name(found[0][-1]).lower()
            raise UsageError(f"{path}, line {number} has a special space ({name}). Type a plain one in its place.")


def _expanded_size(node: yaml.Node, known: dict[int, int]) -> int:
    """Characters that the node would take with every alias written out, found without doing so."""
    if id(node) not in known:
        if isinstance(node, yaml.ScalarNode):
            known[id(node)] = len(node.value) + 1
        else:
            children = (
                [part for pair in node.value for part in pair] if isinstance(node, yaml.MappingNode) else node.value
            )
            known[id(node)] = 1 + sum(_expanded_size(child, known) for child in children)
    return known[id(node)]


def read_settings(path: Path) -> list[Setting]:
    """A user's file as overrides. A group is chosen by `env: NAME`, by `env.name`, or in a `defaults` list."""
    mapping, settings = migrated(read_mapping(path, typed_by_user=True)), []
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
