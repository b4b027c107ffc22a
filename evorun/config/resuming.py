"""Which settings may change when a run goes on."""

from typing import Any

from omegaconf import OmegaConf

from evorun.config.checks import check_config
from evorun.config.compose import resolved, with_settings
from evorun.config.interpolation import escaped
from evorun.config.models import CHANGED_MODEL, same_model
from evorun.config.overrides import GROUPS, Setting
from evorun.config.schema import LIMITS, Config, Env
from evorun.support.errors import UsageError
from evorun.support.nested import leaves

# None of these changes what training does, but for a device's rounding.
PLACEMENT = ("workers", "device", "cluster")
CHANGEABLE = ("stop.", "checkpoint.", *PLACEMENT, "eval.score_episodes", "import_from", "tensorboard")
_MODEL_KEYS = ("env.kwargs.xml_file", "env.xml_checksum", "env.model_checksum")


def with_overrides(config: Config, overrides: list[Setting]) -> Config:
    """Of a run's own configuration, whose code this imports. New limits replace all of the old ones."""
    saved = config.plain()
    tree = OmegaConf.create(escaped(saved))
    for key, value in overrides:
        if key in GROUPS and value != (saved.get(key) or {}).get("name"):
            if key != "cluster":
                raise _refusal(key)
            tree.cluster.name, tree.cluster.address = value, None
    values = [setting for setting in overrides if setting.key not in GROUPS]
    if any(key == f"stop.{limit}" and value is not None for key, value in values for limit in LIMITS):
        tree.stop = dict.fromkeys(saved["stop"])
    if tree.get("optimizer") is None and (key := next((k for k, _ in values if k.startswith("optimizer.")), "")):
        raise _refusal(key)
    return with_settings(tree, values)


def as_written(saved: dict[str, Any]) -> Config:
    """A run's own configuration, checked as far as that imports nothing."""
    return check_config(resolved(OmegaConf.create(saved)))


def refuse_changes(before: dict[str, Any], after: Config) -> None:
    if not same_model(Env(**before["env"]), after.env):
        raise UsageError(CHANGED_MODEL)
    old, new = dict(leaves(before)), dict(leaves(after.plain()))
    for key in {**new, **old}:
        differs = old.get(key) != new.get(key) and repr(old.get(key)) != repr(new.get(key))  # NaN is not itself
        if differs and not key.startswith((*CHANGEABLE, *_MODEL_KEYS)):
            raise _refusal(key)


def _refusal(key: str) -> UsageError:
    allowed = ", ".join(name + "*" * name.endswith(".") for name in CHANGEABLE)
    return UsageError(
        f"{key} cannot change once a run has begun, neither in its config.yaml nor by an override; only these can: "
        f"{allowed}. To go on with other settings, start a new run with init_from=RUN."
    )
