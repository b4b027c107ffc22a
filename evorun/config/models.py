"""Finding the user's own MuJoCo model, and telling whether it is still the one that a run began with."""

import hashlib
import platform
import re
from pathlib import Path

from evorun.config.schema import Env

CHANGED_MODEL = (
    "The model in env.kwargs.xml_file, or a file that it includes, has changed since this run began. "
    "Put the old model back, or start a new run."
)
_NOT_PHYSICS = re.compile("name|path|buffer|signature")


def with_model_found(env: Env) -> Env:
    """By its absolute path: Gymnasium would look for a bare name among its own models, even with the user's at hand.

    A run's model that is no longer where it was is looked for in the current folder.
    """
    file = Path(str(env.kwargs.get("xml_file", ""))).expanduser()
    if env.xml_checksum and not file.is_file():
        file = Path(file.name)
    return (
        env.model_copy(update={"kwargs": {**env.kwargs, "xml_file": str(file.absolute())}}) if file.is_file() else env
    )


def with_model_identified(env: Env) -> Env:
    env = with_model_found(env)
    if not (file := Path(str(env.kwargs.get("xml_file", "")))).is_file():
        return env
    checksums = {"xml_checksum": f"sha256-{_digest(file.read_bytes())}", "model_checksum": _compiled_checksum(file)}
    return env.model_copy(update=checksums)


def same_model(then: Env, now: Env) -> bool:
    """By the compiled models. Those of two builds of MuJoCo always differ, which leaves the top files to compare."""
    old, new = ((env.model_checksum or "").rpartition("-") for env in (then, now))
    if old[0] and old[0] == new[0]:
        return old == new
    named_alike = then.xml_checksum or then.kwargs.get("xml_file") == now.kwargs.get("xml_file")
    return bool(named_alike) and then.xml_checksum == now.xml_checksum


def _compiled_checksum(file: Path) -> str | None:
    try:
        import mujoco
        import numpy as np

        model = mujoco.MjModel.from_xml_path(str(file))
    except (ImportError, ValueError):  # making the environment reports either better
        return None
    # Not MuJoCo's own binary form, which holds the paths of meshes and so changes when the model is moved.
    fields = [(name, getattr(part, name)) for part in (model, model.opt) for name in dir(part) if name[0] != "_"]
    numbers = (
        np.asarray(value).tobytes()
        for name, value in fields
        if isinstance(value, np.ndarray | float | int) and not _NOT_PHYSICS.search(name)
    )
    return f"mujoco-{mujoco.__version__}-{platform.machine()}-{_digest(b''.join(numbers))}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
