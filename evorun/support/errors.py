"""The failures that users see as a message instead of a traceback."""

import difflib
from collections.abc import Iterable


class UsageError(ValueError):
    """Bad input: the message names the cause and the fix. Exit code 2."""


class RunError(RuntimeError):
    """A run could not go on. Exit code 1."""


class Diverged(RunError):
    """Training has ruined the state, which therefore must not be saved."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the valid word nearest to a wrong one, or all of them if none is near."""
    choices = sorted(choices)
    nearest = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(choices)}."


def install_hint(extra: str) -> str:
    return f'Install it by running this in the evorun source folder: pip install ".[{extra}]"'
