"""What to say about a setting that does not exist. A far-fetched guess is worse than none."""

import difflib
from collections.abc import Iterable

from evorun.support.errors import UsageError

_NEVER_MEANT = ("name", "xml_checksum", "model_checksum", "format_version")


def unknown_key(key: str, settings: Iterable[str]) -> UsageError:
    if meant := _likely(key, [other for other in dict.fromkeys(settings) if _last(other) not in _NEVER_MEANT]):
        hint = f"Did you mean {' or '.join(meant)}?"
    elif key == "experiment":
        hint = "For a group of your own, add its folder with --config-dir."
    elif key.startswith("env."):
        hint = "The environment's own keywords go under env.kwargs."
    else:
        hint = "evorun train --cfg job lists the settings."
    return UsageError(f"There is no setting {key}. {hint}")


def _likely(key: str, settings: list[str]) -> list[str]:
    """A slip of the hand in the right section, or else the right word in the wrong one, or else both."""
    section, _, word = key.rpartition(".")
    others = [other for other in settings if other != key]
    for candidates in (
        [other for other in others if other.rpartition(".")[0] == section and _is_slip(word, _last(other))],
        [other for other in others if _last(other) == word],
        [other for other in others if _is_slip(word, _last(other))],
    ):
        if candidates:  # `generations` is more likely stop's than a schedule's
            distances = {other: abs(other.count(".") - max(1, key.count("."))) for other in candidates}
            return [other for other in candidates if distances[other] == min(distances.values())]
    return []


def _is_slip(typed: str, word: str) -> bool:
    return abs(len(typed) - len(word)) <= 2 and difflib.SequenceMatcher(None, typed.lower(), word).ratio() >= 0.75


def _last(key: str) -> str:
    return key.rpartition(".")[2]
