"""The versions that results depend on."""

import contextlib
import logging
import platform
from importlib.metadata import version
from typing import Any

_PLAY_EPISODES = ("evorun", "torch", "numpy", "numba", "gymnasium", "mujoco", "open-spiel", "ale-py", "box2d")
_log = logging.getLogger(__name__)


def installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in (*_PLAY_EPISODES, "hydra-core"):
        with contextlib.suppress(ModuleNotFoundError):
            versions[library] = version(library)
    return versions


def version_record(summary: dict[str, Any], generation: int) -> dict[str, Any]:
    """The entries of a summary that say which versions trained a run, which now goes on from that generation."""
    now, then, earlier = installed_versions(), summary.get("versions"), summary.get("earlier_versions")
    earlier = earlier if isinstance(earlier, list) else []
    if generation and isinstance(then, dict):
        changes = [f"{name} {then[name]} → {now[name]}" for name in now if then.get(name, now[name]) != now[name]]
        if changes:
            _log.warning("Versions have changed, so results may differ from an unbroken run's: %s.", ", ".join(changes))
            earlier = [*earlier, {"until_generation": generation, "versions": then}]
    return {"versions": now, **({"earlier_versions": earlier} if earlier else {})}


def difference_from(wanted: dict[str, str]) -> str | None:
    """In words, a library here that would play episodes differently from those versions."""
    here = installed_versions()
    for name in _PLAY_EPISODES:
        # A build, such as +cpu, may differ.
        if name in here and name in wanted and here[name].partition("+")[0] != wanted[name].partition("+")[0]:
            return f"{name} {here[name]}, but the run has {wanted[name]}, so their results would differ"
    return None
