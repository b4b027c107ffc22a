"""Completing an override of `train`, from the YAML files alone: Hydra is slow to import, and Typer to parse."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from evorun.config.files import BUILT_IN, GROUPS, choices, flat, read_option
from evorun.support.errors import UsageError

_TAKING_A_VALUE = ("--config", "--config-dir", "-cd", "--out", "--cfg")
_DERIVED = ("_checksum", "format_version", ".name")


def answer(shell: str) -> bool:
    """To the scripts that Typer installs. False leaves it to Typer, which knows the commands and options."""
    line = os.environ.get("_TYPER_COMPLETE_ARGS", "")
    if shell == "bash":  # which splits `env=ho` into three words, and replaces only the last
        words = [*os.environ["COMP_WORDS"].splitlines(), ""][: int(os.environ["COMP_CWORD"]) + 1]
        line = re.sub(" ?= ?(?=.)| (?==$)", lambda found: found[0].strip(), " ".join(words))
    *earlier, word = re.sub("(--config-dir)=", r"\1 ", line).split(" ")
    if shell not in ("bash", "zsh", "fish") or earlier[1:2] != ["train"] or earlier[-1] in _TAKING_A_VALUE:
        return False
    own = (Path(name).expanduser() for flag, name in pairwise(earlier) if flag in ("--config-dir", "-cd"))
    found = _candidates(dict(text.partition("=")[::2] for text in earlier), word, [BUILT_IN, *own])
    if shell == "bash" and "=" in word:
        found = [candidate.partition("=")[2] for candidate in found]
    if found and os.environ.get("_TYPER_COMPLETE_FISH_ACTION") != "is-args":
        print(f"compadd -- {shlex.join(found)}" if shell == "zsh" else "\n".join(found))
    return bool(found)


def _candidates(chosen: dict[str, str], word: str, folders: list[Path]) -> list[str]:
    key, equals, beginning = word.partition("=")
    if equals:
        return [f"{key}={name}" for name in choices(key.lstrip("+"), folders) if name.startswith(beginning)]
    keys = {"+" * (file.parent.name not in GROUPS) + file.parent.name for at in folders for file in at.glob("*/*.yaml")}
    keys.update(_keys("", "config", folders), _keys("env", "gym", folders) if word.startswith("env") else ())
    for group in GROUPS:
        for name in [chosen[group]] if chosen.get(group) in choices(group, folders) else choices(group, folders):
            keys.update(_keys(group, name, folders) if word.startswith(group) else ())
    found = sorted(f"{key}=" for key in keys if key.startswith(word))
    return [*found, f"{found[0]}..."] if len(found) == 1 else found  # after a single one, a shell would add a space


def _keys(group: str, name: str, folders: list[Path]) -> Iterator[str]:
    """Of an option, and of those that it extends."""
    for folder in folders if group else [BUILT_IN]:
        with contextlib.suppress(UsageError, RecursionError):
            file = read_option(folder, f"{group}/{name}".lstrip("/"))
            keys = flat(file.settings_as_option(group))
            yield from (key for key in keys if not key.endswith(_DERIVED) and ".tuned" not in key)
            for base in file.defaults if group else ():
                yield from _keys(group, base, folders) if isinstance(base, str) and base != "_self_" else ()
