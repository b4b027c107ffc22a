"""Finds the user's own code, which the nodes lack, and nothing else in the user's folder."""

import ast
import contextlib
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from evorun.config.imports import is_installed, search_module, top_modules
from evorun.support.errors import UsageError

MAX_BYTES = 400e6  # Ray takes a little more


def own_modules(names: Iterable[str]) -> list[Path]:
    """The files and packages behind these dotted names, and those beside them that they import.

    What is installed is left out, since the nodes need it installed too.
    """
    named = [path for name in top_modules(names) if (path := _location(name)) and not is_installed(path)]
    if not (folders := {path.parent for path in named}):
        return []
    # What the environment has imported by name, as an entry point, is loaded by now but in no import statement.
    pending, seen, found = {*top_modules(names), *top_modules(sys.modules)}, set(), []
    while pending:
        seen.add(name := pending.pop())
        if (path := _location(name)) and path.parent in folders:
            found.append(path)
            pending |= top_modules(_imported_by(path)) - seen
    return sorted(found)


def _location(name: str) -> Path | None:
    places = search_module(name)
    return Path(places[0]).absolute() if places else None


def _imported_by(module: Path) -> list[str]:
    names = []
    for file in _files(module):
        if file.suffix == ".py":
            with contextlib.suppress(SyntaxError):  # such a file cannot be in use
                for node in ast.walk(ast.parse(file.read_bytes())):
                    if isinstance(node, ast.Import):
                        names += [alias.name for alias in node.names]
                    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                        names.append(node.module)
    return names


def _files(path: Path) -> list[Path]:
    """Without hidden ones, which may hold secrets, or links to folders, which may lead anywhere."""
    if not path.is_dir():
        return [path]
    inner = (entry for entry in sorted(path.iterdir()) if not entry.name.startswith((".", "__pycache__")))
    return [file for entry in inner if entry.is_file() or _is_own_folder(entry) for file in _files(entry)]


def _is_own_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def stage(sources: dict[Path, Path], folder: Path) -> None:
    """Copy each file or folder among the values to its key's place within `folder`."""
    files = {place / file.relative_to(source): file for place, source in sources.items() for file in _files(source)}
    sizes = {file: file.stat().st_size for file in files.values()}
    if sum(sizes.values()) > MAX_BYTES:
        raise UsageError(
            f"Your modules and cluster.files come to {sum(sizes.values()) / 1e6:,.0f} MB, and the nodes can be sent "
            f"{MAX_BYTES / 1e6:,.0f} MB. Put large files, such as {max(sizes, key=sizes.__getitem__)}, on the nodes."
        )
    for place, file in files.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / place)
