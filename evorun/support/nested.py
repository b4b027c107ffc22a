"""Nested plain data, as in configurations and checkpoints."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any


def leaves(data: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if isinstance(value, Mapping) and value:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def map_leaves(data: Any, kind: type, function: Callable[[Any], Any]) -> Any:
    """A copy of the containers, with the function applied to each item of that kind."""
    if isinstance(data, dict):
        return {key: map_leaves(value, kind, function) for key, value in data.items()}
    if type(data) in (list, tuple):
        return type(data)(map_leaves(value, kind, function) for value in data)
    return function(data) if isinstance(data, kind) else data


def first_not_plain(value: Any, also: tuple[type, ...] = (), key: str = "") -> tuple[str, type] | None:
    """The key and type of the first item that is no number, text, None or one of `also`, nor a container of them."""
    if type(value) in (dict, OrderedDict, list, tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        found = (first_not_plain(item, also, f"{key}.{name}" if key else str(name)) for name, item in items)
        return next(filter(None, found), None)
    is_plain = type(value) in (bool, int, float, str, type(None)) or isinstance(value, also)
    return None if is_plain else (key, type(value))
