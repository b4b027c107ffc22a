"""Putting settings together, and resolving their `${...}` in bounded time.

OmegaConf resolves a value anew wherever it is used, so ten lines that each use the last ten times would never end.
"""

import contextlib
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from evorun.config.files import HEADINGS, Setting
from evorun.config.overrides import as_if_typed
from evorun.support.errors import UsageError
from evorun.support.nested import map_leaves

_MAX_INTERPOLATIONS = 200
_MAX_CHARACTERS = 50_000
_NOT_YET = "${evorun.not_yet:}"  # there is no such resolver, so whatever uses this value fails
_ONE_VARIABLE = re.compile(r"\$\{ *oc\.env *:([^{}]|\{[^{}]*\})*\}")
_REFERENCE = re.compile(r"\$\{ *(?:oc\.(?:select|dict\.\w+): *)?(\.*)([\w.-]+)")


def _product(*factors: Any) -> float:
    """A factor that is no number is refused under its own name, before this is."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return float(f"{math.prod(map(float, factors)):.6g}")
    return math.nan


OmegaConf.register_new_resolver("evorun.product", _product)


def escaped(data: Any) -> Any:
    """Resolved text that looks like an interpolation must not be read back as one."""
    return map_leaves(data, str, lambda text: re.sub(r"(\\*)\$\{", r"\1\1\\${", text) if "${" in text else text)


class Tree:
    """Settings, each on top of those before it. What cannot be resolved stays as it is until it is asked for."""

    def __init__(self, base: dict[str, Any], settings: Iterable[Setting] = ()) -> None:
        with _blaming("a value"):
            self._tree = OmegaConf.create(base)
        for key, value, origin in settings:
            with _blaming(key, f", in {origin}"):  # Hydra's own resolver works only inside its jobs
                value = map_leaves(value, str, lambda text: re.sub(r"(?<!\\)\$\{hydra:", "${hydra.", text))
                OmegaConf.update(self._tree, key, value)
        with _blaming("a value"):
            _resolve_once_each(self._tree)

    def so_far(self) -> dict[str, Any]:
        return dict(OmegaConf.to_container(self._tree))  # type: ignore[arg-type]

    def resolved(self, key: str) -> Any:
        with _blaming(key):
            return _plain(OmegaConf.select(self._tree, key, throw_on_missing=True))

    def job(self) -> dict[str, Any]:
        """All but Hydra's section, resolved."""
        with _blaming("a value"):
            return {str(key): _plain(self._tree[key]) for key in self._tree if key != "hydra"}


def is_referred_to(key: str, values: dict[str, Any]) -> bool:
    """By an interpolation among these, which are by dotted key. `${table.${name}}` refers to all of `table`."""
    for *_, place, text in _places(values, values):
        for dots, name in _REFERENCE.findall(text):
            name = ".".join([*place.split(".")[: -len(dots)], name] if dots else [name]).rstrip(".")
            if f"{name}.".startswith(f"{key}.") or (key.startswith(f"{name}.") and name not in HEADINGS):
                return True
    return False


@contextlib.contextmanager
def _blaming(key: str, where: str = "") -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except RecursionError as error:
        raise UsageError(f"Cannot set {key}{where}: it is nested too deeply, or refers to itself.") from error
    except (OmegaConfBaseException, TypeError, ValueError) as error:
        culprit = getattr(error, "full_key", None) or key
        raise UsageError(f"Cannot set {culprit}{where}: {str(error).splitlines()[0][:200]}") from error


def _resolve_once_each(tree: DictConfig) -> None:
    waiting = list(_places(tree, OmegaConf.to_container(tree)))
    if sum(text.count("${") for *_, text in waiting) > _MAX_INTERPOLATIONS:
        raise UsageError(f"The settings have over {_MAX_INTERPOLATIONS} of ${{...}}. Write the values out instead.")
    for parent, key, *_ in waiting:
        parent[key] = _NOT_YET
    room, blocked = _MAX_CHARACTERS, 0
    while blocked < len(waiting):
        parent, key, dotted, text = place = waiting.pop(0)
        try:
            parent[key] = text
            value = _plain(parent[key])
        except OmegaConfBaseException:
            parent[key], blocked, waiting = _NOT_YET, blocked + 1, [*waiting, place]
            continue
        if (room := room - len(str(value))) < 0:
            raise UsageError(f"The ${{...}} in {dotted} expand to over {_MAX_CHARACTERS:,} characters. Use fewer.")
        is_variable = isinstance(value, str) and _ONE_VARIABLE.fullmatch(text)
        parent[key], blocked = escaped(as_if_typed(dotted, value) if is_variable else value), 0
    for parent, key, _, text in waiting:
        parent[key] = text


def _places(node: Any, raw: Any, prefix: str = "") -> Iterator[tuple[Any, Any, str, str]]:
    """For each interpolation: its parent, its key there, its dotted key, and its text."""
    for key, value in raw.items() if isinstance(raw, dict) else enumerate(raw):
        if isinstance(value, dict | list):
            yield from _places(node[key], value, f"{prefix}{key}.")
        elif isinstance(value, str) and "${" in value:
            yield node, key, f"{prefix}{key}", value


def _plain(value: Any) -> Any:
    is_node = isinstance(value, DictConfig | ListConfig)
    return OmegaConf.to_container(value, resolve=True, throw_on_missing=True) if is_node else value
