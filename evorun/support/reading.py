"""Reading the files that users and other runs wrote, in bounded time and memory. Any fault is a `UsageError`."""

import contextlib
import functools
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from evorun.support.errors import UsageError

MAX_BYTES = 1_000_000
_MAX_LINE_BYTES = 16 * MAX_BYTES  # a power cut can leave a long stretch of zeros in a log
MAX_DEPTH = 32
MAX_DIGITS = 300  # so that every number, and a sum of them, fits a float
_LARGEST = 10.0**MAX_DIGITS


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST


def read_text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", "replace")


def read_json(path: Path) -> dict[str, Any]:
    found = _json_object(read_bytes(path))
    if found is None or _is_deeper(found, MAX_DEPTH):
        raise UsageError(f"{path} is damaged: it does not hold a JSON object.")
    return found


def json_lines(path: Path, containing: bytes = b"") -> Iterator[tuple[bytes, dict[str, Any] | None]]:
    """Each line as it is, its end included, and the object that it holds, if any."""
    with _opened(path) as file:
        for line in iter(functools.partial(file.readline, _MAX_LINE_BYTES), b""):
            if len(line) == _MAX_LINE_BYTES:
                raise UsageError(f"{path} is damaged: it has a line of over 16 MB. Delete that line.")
            if containing in line:
                yield line, _json_object(line)


@contextlib.contextmanager
def _opened(path: Path, any_kind: bool = False) -> Iterator[BinaryIO]:
    try:
        if not (any_kind or stat.S_ISREG(path.stat().st_mode)):
            raise UsageError(f"Cannot read {path}: it is not an ordinary file.")
        # Opening a pipe would otherwise wait for a writer.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            os.set_blocking(file.fileno(), True)
            yield file
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error


def read_bytes(path: Path, any_kind: bool = False) -> bytes:
    with _opened(path, any_kind) as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path} is over 1 MB, which is too large. Is it the right file?")
    if not content and path.is_fifo():
        raise UsageError(f"{path} is a pipe that nothing has written to.")
    return content


def _json_object(content: bytes) -> dict[str, Any] | None:
    try:
        found = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _is_deeper(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_is_deeper(item, depth - 1) for item in items)
