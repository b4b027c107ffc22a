"""Writing metrics.jsonl."""

import codecs
import logging
import os
from pathlib import Path
from typing import Any

from evorun.runs.folder import to_json
from evorun.support.files import write_atomically
from evorun.support.reading import is_number, json_lines

_log = logging.getLogger(__name__)


class MetricsLog:
    """Appends rows, after dropping those that the checkpoint in use does not cover."""

    def __init__(self, path: Path, generations_done: int) -> None:
        path.touch()
        _keep_one_row_each(path, generations_done)
        first = next((row for _, row in json_lines(path)), None) or {}
        self.first_row = {key: value for key, value in first.items() if is_number(value)}
        self._file = path.open("ab", buffering=0)

    def append(self, row: dict[str, Any]) -> None:
        line = (to_json(row) + "\n").encode()
        while line:  # a nearly full disk takes part of a row, and fails on the rest
            line = line[self._file.write(line) :]

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def _keep_one_row_each(path: Path, generations: int) -> None:
    """Rows are told by their generation and not by their place, since the file may have been edited or cut."""
    kept: dict[int, bytes] = {}
    for line, row in json_lines(path):
        generation = row.get("generation") if row else None
        if isinstance(generation, int) and 1 <= generation <= generations:
            kept.setdefault(generation, line.removeprefix(codecs.BOM_UTF8).strip() + b"\n")
    content = b"".join(kept[generation] for generation in sorted(kept))
    with path.open("rb") as file:
        only_too_long = file.read(len(content)) == content
    if only_too_long:
        os.truncate(path, len(content))  # which a full disk allows
    else:
        write_atomically(path, content)
    if len(kept) < generations:
        first = next(generation for generation in range(1, generations + 1) if generation not in kept)
        _log.warning(
            "%s has a gap: %d of its %d rows are missing, the first for generation %d. Training is not affected.",
            *(path, generations - len(kept), generations, first),
        )
