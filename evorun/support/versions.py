"""The versions that results depend on."""

import contextlib
import platform
from importlib.metadata import version

_LIBRARIES = ("evorun", "torch", "numpy", "numba", "gymnasium", "mujoco", "open-spiel", "hydra-core")


def installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with contextlib.suppress(ModuleNotFoundError):
            versions[library] = version(library)
    return versions
