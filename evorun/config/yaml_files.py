"""Reading YAML 1.2 in bounded time and memory. Any fault is a `UsageError`."""

import datetime
import itertools
import re
import unicodedata
from pathlib import Path
from typing import Any

import yaml
from yaml.constructor import ConstructorError, SafeConstructor

from evorun.support.errors import UsageError
from evorun.support.reading import MAX_BYTES, MAX_DEPTH, MAX_DIGITS, read_bytes

_DIGITS = "[0-9]+(_[0-9]+)*"
_TAG = "tag:yaml.org,2002:"
# Before a key or after its colon. It looks like a space, but YAML takes it for a letter.
_FALSE_SPACE = re.compile(r"[ -]*(?:[\w.]+:)?[^\S \t]")


def read_yaml(path: Path) -> dict[Any, Any]:
    return _parsed(path, read_bytes(path), typed_by_user=False)[0]


def read_yaml_and_header(path: Path) -> tuple[dict[Any, Any], str]:
    """With the comments that it begins with. A file that the user names may be a pipe, as in `--config <(...)`."""
    return _parsed(path, read_bytes(path, any_kind=True), typed_by_user=True)


def _parsed(path: Path, content: bytes, typed_by_user: bool) -> tuple[dict[Any, Any], str]:
    try:
        lines = yaml.reader.Reader(content).prefix(len(content)).lstrip("\ufeff").splitlines() if typed_by_user else []
        _refuse_false_spaces(path, lines)
        header = "\n".join(itertools.takewhile(lambda line: line[:1] in ("#", ""), map(str.strip, lines)))
        loader = _Loader(content)
        if (root := loader.get_single_node()) is None:
            return {}, header
        if not isinstance(root, yaml.MappingNode) or root.tag != _TAG + "map":
            raise UsageError(f"{path} must hold lines of the form key: value, such as env: pendulum.")
        if b"*" in content and _expanded_size(root, 0, {}) > MAX_BYTES:
            raise UsageError(f"An alias in {path} expands to over 1 MB, or contains itself. Write the values out.")
        return dict(loader.construct_document(root)), header
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = f", line {mark.line + 1}" if mark else ""
        hint = (
            " Indent with spaces, not tabs."
            if re.search("tab char|cannot start", str(error.problem)) and b"\t" in content
            else ""
        )
        raise UsageError(f"{path}{line}: not valid YAML: {error.problem}.{hint}") from error
    except yaml.reader.ReaderError as error:
        raise UsageError(f"{path}, position {error.position}: {error.reason}. Save it as UTF-8 text.") from error
    except RecursionError as error:
        raise UsageError(f"{path} is nested too deeply. The limit is {MAX_DEPTH} levels.") from error


def _refuse_false_spaces(path: Path, lines: list[str]) -> None:
    for number, line in enumerate(lines, 1):
        if found := _FALSE_SPACE.match(line):
            name = unicodedata.name(found[0][-1]).lower()
            raise UsageError(f"{path}, line {number} has a special space ({name}). Type a plain one in its place.")


def _expanded_size(node: yaml.Node, depth: int, known: dict[tuple[int, int], int]) -> int:
    """Characters that the node would take with every alias written out, found without doing so."""
    if depth >= MAX_DEPTH:
        return MAX_BYTES
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 1
    if (id(node), depth) not in known:
        children = [part for pair in node.value for part in pair] if isinstance(node, yaml.MappingNode) else node.value
        known[id(node), depth] = 1 + sum(_expanded_size(child, depth + 1, known) for child in children)
    return known[id(node), depth]


def _integer(text: str) -> int:
    if len(text) > MAX_DIGITS:
        raise ValueError
    return int(text, 0 if re.match("[-+]?0[xb]", text) else 10)


def _date(text: str) -> str:
    datetime.datetime.fromisoformat(text)
    return text


# For each kind of scalar: how it is written, how it is read, and what to say if that fails.
# Numbers are those of YAML 1.2. In PyYAML's own 1.1, 010 is 8, 1:30 is 90 and 1e3 is text.
_SCALARS: dict[str, tuple[str, Any, str]] = {
    "str": ("(?!)", str, ""),
    "null": ("~|null|Null|NULL|", lambda _: None, ""),
    "bool": (
        "|".join(form for word in SafeConstructor.bool_values for form in (word, word.title(), word.upper())),
        lambda text: SafeConstructor.bool_values[text.lower()],
        "neither true nor false",
    ),
    "int": (f"[-+]?({_DIGITS}|0x[0-9a-fA-F]+|0b[01]+)", _integer, f"no whole number of up to {MAX_DIGITS} digits"),
    "float": (
        rf"[-+]?(({_DIGITS}(\.({_DIGITS})?)?|\.{_DIGITS})([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))|\.(nan|NaN|NAN)",
        lambda text: float(re.sub(r"\.(?=[inIN])", "", text)),
        "no number",
    ),
    "timestamp": (
        "[0-9]{4}(-[0-9]{2}){2}([T ][0-9]{2}(:[0-9]{2}){2})?",
        _date,
        "no date. If it is text, put it in quotes",
    ),
    "merge": ("<<", str, ""),
}
_SCALAR_KIND = re.compile("|".join(f"(?P<{kind}>{form})" for kind, (form, _, _) in _SCALARS.items()))


class _Loader(yaml.CSafeLoader):
    _depth = 0

    def descend_resolver(self, _parent: Any, _index: Any) -> None:
        """The parser recurses in C, where running out of stack kills the process."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise RecursionError

    def ascend_resolver(self) -> None:
        self._depth -= 1

    def resolve(self, kind: type, value: Any, implicit: Any) -> str:
        if kind is not yaml.ScalarNode:
            return _TAG + ("map" if kind is yaml.MappingNode else "seq")
        found = implicit[0] and _SCALAR_KIND.fullmatch(value)
        return f"{_TAG}{found.lastgroup if found else 'str'}"

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        kind = node.tag.removeprefix(_TAG)
        if isinstance(node, yaml.ScalarNode) and kind in _SCALARS:
            _, convert, problem = _SCALARS[kind]
            try:
                return convert(node.value)
            except (ValueError, KeyError):
                raise ConstructorError(None, None, f"{node.value[:20]!r} is {problem}", node.start_mark) from None
        if kind not in ("map", "seq"):
            raise ConstructorError(None, None, f"the tag {node.tag[:80]!r} is not supported", node.start_mark)
        return super().construct_object(node, deep)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if key.tag == _TAG + "str" and isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ConstructorError(None, None, f"found duplicate key {key.value[:80]!r}", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)
