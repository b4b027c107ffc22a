"""Finding optional libraries, and the users' own code that a configuration names."""

import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path

from evorun.support.errors import UsageError, install_hint


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if not all(map(importlib.util.find_spec, dict.fromkeys([module.partition(".")[0], module]))):
            raise UsageError(f"This needs {module.rpartition('.')[2]}. {install_hint(extra)}")


def top_modules(names: Iterable[str]) -> set[str]:
    """The first parts of dotted names, but for evorun's own."""
    return {name.replace(":", ".").partition(".")[0] for name in names} - {"evorun", "__main__", ""}


def locate_modules(names: Iterable[str], known: str | None) -> str | None:
    """The folder, `known` or else the current one, that holds a module behind these dotted names.

    It is added to the import path, which workers inherit.
    """
    tops = top_modules(names)
    for folder in (*([Path(known).expanduser().absolute()] if known else []), Path.cwd()):
        if any((folder / f"{top}.py").is_file() or (folder / top).is_dir() for top in tops):
            if str(folder) not in sys.path:
                sys.path.append(str(folder))
            return str(folder)
    return known
