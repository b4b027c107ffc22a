"""A colour for each label of a figure. They are remembered, since no rule could keep them both fixed and distinct."""

import contextlib
import hashlib
import json
from collections import Counter
from pathlib import Path

import platformdirs

from evorun.reports.groups import Group
from evorun.support.errors import UsageError
from evorun.support.files import write_atomically
from evorun.support.reading import read_json

# Okabe and Ito's, and then Tol's. They stay distinct for colour-blind readers.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288", "#888888", "#663300"),
)
_DASHES = ("-", "--", ":", "-.")
_MOST_REMEMBERED = 10_000


def styles(groups: list[Group]) -> dict[str, dict[str, str]]:
    """By short label. A label that is known by its settings goes first, then one that is known by its text."""
    file, known = Path(platformdirs.user_data_dir("evorun"), "colours.json"), dict[str, str]()
    with contextlib.suppress(UsageError):
        known = {key: colour for key, colour in read_json(file).items() if colour in _COLOURS}
    keys: dict[str, list[str]] = {}
    for group in groups:
        keys.setdefault(group.short_label, []).append(_digest(sorted(group.settings.items())))
    colours = {label: colour for label in keys for key in reversed(keys[label]) if (colour := known.get(key))}
    for label in keys:
        if label not in colours and (colour := known.get(_digest(label))) and colour not in colours.values():
            colours[label] = colour
    uses = Counter(known.values())
    for label in keys:
        if label not in colours:
            here = Counter(colours.values())
            colours[label] = min(_COLOURS, key=lambda colour: (here[colour], uses[colour]))
        known = dict.fromkeys([_digest(label), *keys[label]], colours[label]) | known
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, json.dumps(dict(list(known.items())[:_MOST_REMEMBERED])).encode())

    seen, found = Counter[str](), {}
    for label in keys:
        found[label] = {"color": colours[label], "linestyle": _DASHES[seen[colours[label]] % len(_DASHES)]}
        seen[colours[label]] += 1
    return found


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
