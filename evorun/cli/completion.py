"""What a shell can offer for an override. It reads the YAML files alone, since Hydra is slow to import."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from evorun.config.files import BUILT_IN, GLOBAL, GROUPS, choices, read_file
from evorun.support.errors import UsageError
from evorun.support.nested import leaves

_DERIVED = ("_checksum", "format_version", ".name")


def complete(earlier: list[str], word: str, own_folders: Iterable[Path]) -> list[str]:
    folders = [BUILT_IN, *(folder.expanduser() for folder in own_folders)]
    # bash splits `env=ho` into three words, and replaces only the last.
    typed = " ".join(os.environ.get("COMP_WORDS", "").split()[: int(os.environ.get("COMP_CWORD", 0)) + 1])
    line = re.sub(" ?= ?", "=", typed).split()[-1] if "=" in typed.split()[-2 if word else -1 :] else word
    key, equals, _ = line.partition("=")
    if equals:
        return [f"{key}=" * ("=" in word) + name for name in choices(key.lstrip("+"), folders)]
    chosen = dict(line.partition("=")[::2] for line in " ".join(earlier).replace(" = ", "=").split())
    keys = {"+" * (file.parent.name not in GROUPS) + file.parent.name for at in folders for file in at.glob("*/*.yaml")}
    keys.update(_keys("", "config", folders))
    for group in GROUPS:
        for name in [chosen[group]] if chosen.get(group) in choices(group, folders) else choices(group, folders):
            keys.update(_keys(group, name, folders) if word.startswith(group) else ())
    found = sorted(f"{key}=" for key in keys if key.startswith(word))
    return [*found, f"{found[0]}..."] if len(found) == 1 else found  # after a single one, a shell would add a space


def _keys(group: str, name: str, folders: list[Path]) -> Iterator[str]:
    """Of an option, and of those that it extends."""
    for path in (folder / group / f"{name}.yaml" for folder in folders[: None if group else 1]):
        with contextlib.suppress(UsageError, RecursionError):
            file = read_file(path, "", None)
            for key, value, _ in file.settings("" if file.package == GLOBAL else group):
                yield from (
                    key for key, _ in leaves({key: value}) if not key.endswith(_DERIVED) and ".tuned" not in key
                )
            for base in file.defaults:
                yield from _keys(group, base, folders) if isinstance(base, str) and base != "_self_" else ()
