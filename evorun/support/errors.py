"""The failures that users see as a message instead of a traceback."""

import difflib
import importlib.util
from collections.abc import Iterable


class UsageError(ValueError):
    """Bad input: the message names the cause and the fix. Exit code 2."""


class RunError(RuntimeError):
    """A run could not go on. Exit code 1."""


class Diverged(RunError):
    """Training has ruined the state, which therefore must not be saved."""


class Unsupported(Exception):
    """A faster way would not give the same result, and so is not taken. The message says why."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the valid word nearest to a wrong one, or all of them if none is near."""
    choices = sorted(choices)
    nearest = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(choices)}."


def install_hint(extra: str) -> str:
    """By the extra's own requirements, which works however evorun itself was installed."""
    from importlib.metadata import requires

    marked = (line.partition(";") for line in requires("evorun") or ())
    needed = [f'"{name.strip()}"' for name, _, marker in marked if f'"{extra}"' in marker]
    return f"Install evorun's {extra} extra: pip install {' '.join(needed)}"


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if not all(map(importlib.util.find_spec, dict.fromkeys([module.partition(".")[0], module]))):
            raise UsageError(f"This needs {module.rpartition('.')[2]}. {install_hint(extra)}")
