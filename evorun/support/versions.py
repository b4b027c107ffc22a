"""The versions that results depend on."""

import contextlib
import platform
from importlib.metadata import version

_PLAY_EPISODES = ("evorun", "torch", "numpy", "numba", "gymnasium", "mujoco", "open-spiel")


def installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in (*_PLAY_EPISODES, "hydra-core"):
        with contextlib.suppress(ModuleNotFoundError):
            versions[library] = version(library)
    return versions


def difference_from(wanted: dict[str, str]) -> str | None:
    """In words, a library here that would play episodes differently from those versions."""
    here = installed_versions()
    for name in _PLAY_EPISODES:
        # A build, such as +cpu, may differ.
        if name in here and name in wanted and here[name].partition("+")[0] != wanted[name].partition("+")[0]:
            return f"{name} {here[name]}, but the run has {wanted[name]}, so their results would differ"
    return None
