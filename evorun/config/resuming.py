"""Which settings may change when a run goes on."""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from evorun.config.compose import GROUPS, with_settings
from evorun.config.files import read_mapping
from evorun.config.migrations import migrated
from evorun.config.models import CHANGED_MODEL, same_model
from evorun.config.overrides import Setting
from evorun.config.schema import LIMITS, Config, Env
from evorun.support.errors import UsageError
from evorun.support.nested import leaves

# None of these changes what training does, but for a device's rounding.
PLACEMENT = ("workers", "device", "cluster")
CHANGEABLE = ("stop.", "checkpoint.", *PLACEMENT, "eval.score_episodes", "import_from", "tensorboard")
_MODEL_KEYS = ("env.kwargs.xml_file", "env.xml_checksum", "env.model_checksum")


def saved_config(file: Path, overrides: list[Setting]) -> Config:
    """A run's own configuration file with overrides. New limits replace all of the old ones."""
    saved = migrated(read_mapping(file))
    tree = OmegaConf.create(saved)
    for key, value in overrides:
        if key in GROUPS and value != (saved.get(key) or {}).get("name"):
            if key != "cluster":
                raise _refusal(key)
            tree.cluster.name, tree.cluster.address = value, None
    values = [setting for setting in overrides if setting.key not in GROUPS]
    if any(key == f"stop.{limit}" and value is not None for key, value in values for limit in LIMITS):
        tree.stop = dict.fromkeys(saved.get("stop") or {})
    if tree.get("optimizer") is None and (key := next((k for k, _ in values if k.startswith("optimizer.")), "")):
        raise _refusal(key)
    return with_settings(tree, values)


def refuse_changes(before: dict[str, Any], after: Config) -> None:
    if not same_model(Env(**before["env"]), after.env):
        raise UsageError(CHANGED_MODEL)
    old, new = dict(leaves(before)), dict(leaves(after.plain()))
    for key in {**new, **old}:
        if old.get(key) != new.get(key) and not key.startswith((*CHANGEABLE, *_MODEL_KEYS)):
            raise _refusal(key)


def _refusal(key: str) -> UsageError:
    allowed = ", ".join(name + "*" * name.endswith(".") for name in CHANGEABLE)
    return UsageError(
        f"{key} cannot change in a resumed run; only these can: {allowed}. "
        "To go on with other settings, start a new run with init_from=RUN."
    )
