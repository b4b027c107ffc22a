"""Messages on stderr, and the formats of numbers. Users' text is never read as markup."""

import contextlib
import logging
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.text import Text

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def literal(value: object, style: str = "") -> Text:
    return Text(_CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], str(value)), style)


def say(message: str, style: str = "") -> None:
    stderr.print(literal(message, style), soft_wrap=True)  # unbroken, so that paths and commands can be copied


def error(message: str) -> None:
    say(f"Error: {message}", "red")


class _LogToConsole(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), {logging.WARNING: "yellow", logging.ERROR: "red"}.get(record.levelno, ""))


def show_log() -> None:
    logger = logging.getLogger("evorun")
    logger.handlers, logger.propagate = [_LogToConsole()], False
    logger.setLevel(logging.INFO)


@contextlib.contextmanager
def working(message: str) -> Iterator[None]:
    with stderr.status(literal(message)) if stderr.is_terminal else contextlib.nullcontext():
        yield


def command(name: str, folder: Path) -> str:
    """A command that can be pasted into a shell."""
    return shlex.join(["evorun", name, f"./{folder}" if str(folder).startswith("-") else str(folder)])


def count(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.0f}"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02d}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02d}m"


def score(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.1f}" if 10 <= abs(value) < 1e9 else f"{value:.3g}"
