"""Finding optional libraries, and the users' own code that a configuration names."""

import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from evorun.support.errors import UsageError, install_hint


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if not all(map(importlib.util.find_spec, dict.fromkeys([module.partition(".")[0], module]))):
            raise UsageError(f"This needs {module.rpartition('.')[2]}. {install_hint(extra)}")


def top_modules(names: Iterable[str]) -> set[str]:
    """The first parts of dotted names, but for evorun's own."""
    return set(map(_top_module, names)) - {"evorun", "__main__", ""}


def _top_module(name: str) -> str:
    return name.replace(":", ".").partition(".")[0]


def locate_modules(names: Iterable[str], known: str | None) -> str | None:
    """The folder, `known` or else the current one, that holds a module behind these dotted names.

    Where a module is not importable otherwise, its folder joins the import path, which workers inherit.
    """
    folders = {top: folder for top in sorted(top_modules(names)) if (folder := _folder_holding(top, known))}
    needed = {folder for top, folder in folders.items() if not _is_importable(top)}
    sys.path.extend(folder for folder in dict.fromkeys(_own_folders(known)) if folder in needed - {*sys.path})
    return next((folder for folder in _own_folders(known) if folder in folders.values()), known)


def module_places(name: str, known: str | None) -> tuple[Path, ...] | None:
    """The file or folders that a dotted name's first module has after `locate_modules`, without importing it."""
    top, search_path = _top_module(name), sys.path
    try:
        sys.path = [*search_path, *_own_folders(known)]
        return _places(_spec(top))
    finally:
        sys.path = search_path


def places_within(name: str, folder: str | None) -> tuple[Path, ...] | None:
    return _places(PathFinder.find_spec(_top_module(name), [folder] if folder else []))


def _places(spec: ModuleSpec | None) -> tuple[Path, ...] | None:
    if spec is None:
        return None
    places = spec.submodule_search_locations or [str(spec.origin)] * spec.has_location
    return tuple(Path(place).resolve() for place in places)


def is_installed(path: Path) -> bool:
    libraries = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return any(path.resolve().is_relative_to(Path(folder).resolve()) for folder in libraries)


def _own_folders(known: str | None) -> list[str]:
    return [*([str(Path(known).expanduser().absolute())] if known else []), str(Path.cwd())]


def _folder_holding(top: str, known: str | None) -> str | None:
    return next((folder for folder in _own_folders(known) if PathFinder.find_spec(top, [folder])), None)


def _spec(top: str) -> ModuleSpec | None:
    importlib.invalidate_caches()  # the user may just have written the file
    try:
        return importlib.util.find_spec(top)
    except ValueError:  # no name, or loaded from no file
        return None


def _is_importable(top: str) -> bool:
    """Any folder counts as a package, so a mere folder of that name elsewhere does not count."""
    return bool((spec := _spec(top)) and spec.origin)
