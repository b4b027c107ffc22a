"""Resolving `${...}` in bounded time.

OmegaConf resolves a value anew wherever it is used, so ten lines that each use the last ten times would never end.
"""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from evorun.support.errors import UsageError
from evorun.support.nested import map_leaves

_MAX_INTERPOLATIONS = 200
_MAX_CHARACTERS = 50_000
_NOT_YET = "${evorun.not_yet:}"  # there is no such resolver, so whatever uses this value fails


class _Place(NamedTuple):
    parent: Any
    key: Any
    text: str


def escaped(data: Any) -> Any:
    """Resolved text that looks like an interpolation must not be read back as one."""
    return map_leaves(data, str, lambda text: re.sub(r"(\\*)\$\{", r"\1\1\\${", text) if "${" in text else text)


def resolve_once_each(tree: DictConfig) -> None:
    """In place. What cannot be resolved stays, for OmegaConf to say why."""
    waiting = list(_places(tree, OmegaConf.to_container(tree)))
    if sum(place.text.count("${") for place in waiting) > _MAX_INTERPOLATIONS:
        raise UsageError(f"The settings have over {_MAX_INTERPOLATIONS} of ${{...}}. Write the values out instead.")
    for parent, key, _ in waiting:
        parent[key] = _NOT_YET
    room, blocked = _MAX_CHARACTERS, 0
    while blocked < len(waiting):
        parent, key, text = place = waiting.pop(0)
        found = _value_of(place)
        if (room := room - len(str(found or ""))) < 0:
            raise UsageError(f"The ${{...}} in {key} expand to over {_MAX_CHARACTERS:,} characters. Use fewer.")
        parent[key], blocked = (escaped(found[0]), 0) if found else (_NOT_YET, blocked + 1)
        waiting += [] if found else [place]
    for parent, key, text in waiting:
        parent[key] = text


def _places(node: Any, raw: Any) -> Iterator[_Place]:
    for key, value in raw.items() if isinstance(raw, dict) else enumerate(raw):
        if isinstance(value, dict | list):
            yield from _places(node[key], value)
        elif isinstance(value, str) and "${" in value:
            yield _Place(node, key, value)


def _value_of(place: _Place) -> tuple[Any] | None:
    place.parent[place.key] = place.text
    with contextlib.suppress(OmegaConfBaseException):
        value = place.parent[place.key]
        if isinstance(value, DictConfig | ListConfig):
            value = OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
        return (value,)
    return None
