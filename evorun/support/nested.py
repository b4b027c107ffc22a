"""Nested plain data, as in configurations and checkpoints."""

import json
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


def is_plain(value: Any) -> bool:
    """Whether it is a number, text or None, or a container of those."""
    if type(value) in (dict, list, tuple):
        return all(map(is_plain, value.values() if isinstance(value, dict) else value))
    return type(value) in (bool, int, float, str, type(None))


def as_typed(value: Any) -> str:
    """A setting's value, as an override would give it."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)
