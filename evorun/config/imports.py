"""Finding optional libraries, and the users' own code that a configuration names."""

import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path


def top_modules(names: Iterable[str]) -> set[str]:
    """The first parts of dotted names, but for evorun's own."""
    return set(map(_top_module, names)) - {"evorun", "__main__", ""}


def _top_module(name: str) -> str:
    return name.replace(":", ".").partition(".")[0]


def locate_modules(names: Iterable[str], known: str | None) -> str | None:
    """The folder, `known` or else the current one, that holds a module behind these dotted names.

    The folder that a module is then found in joins the import path, which workers inherit. No other does.
    """
    tops, own = sorted(top_modules(names)), _own_folders(known)
    parents = {str(Path(place).parent) for top in tops for place in search_module(top, own) or ()}
    sys.path.extend(folder for folder in dict.fromkeys(own) if folder in parents - {*sys.path})
    return next((folder for folder in own if any(PathFinder.find_spec(top, [folder]) for top in tops)), known)


def module_places(name: str, known: str | None) -> tuple[Path, ...] | None:
    """The file or folders that a dotted name's first module has after `locate_modules`, without importing it."""
    return _resolved(search_module(_top_module(name), _own_folders(known)))


def places_within(name: str, folder: str | None) -> tuple[Path, ...] | None:
    return _resolved(_places(PathFinder.find_spec(_top_module(name), [folder] if folder else [])))


def is_installed(path: Path) -> bool:
    libraries = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return any(path.resolve().is_relative_to(Path(folder).resolve()) for folder in libraries)


def _own_folders(known: str | None) -> list[str]:
    return [*([str(Path(known).expanduser().absolute())] if known else []), str(Path.cwd())]


def search_module(top: str, last_resorts: Iterable[str] = ()) -> list[str] | None:
    """Its file or folders, on the import path or else in one of those folders."""
    importlib.invalidate_caches()  # the user may just have written the file
    search_path = sys.path
    try:
        sys.path = [*search_path, *(folder for folder in dict.fromkeys(last_resorts) if folder not in search_path)]
        return _places(importlib.util.find_spec(top))
    except ValueError:  # no name, or loaded from no file
        return None
    finally:
        sys.path = search_path


def _places(spec: ModuleSpec | None) -> list[str] | None:
    return list(spec.submodule_search_locations or [str(spec.origin)] * spec.has_location) if spec else None


def _resolved(places: list[str] | None) -> tuple[Path, ...] | None:
    return None if places is None else tuple(Path(place).resolve() for place in places)
