"""Which settings may change when a run goes on."""

from typing import Any

from evorun.config.checks import check_config, check_whole
from evorun.config.files import GROUPS, Setting, flat
from evorun.config.interpolation import Tree, escaped
from evorun.config.models import CHANGED_MODEL, same_model
from evorun.config.presets import score_seconds
from evorun.config.schema import LIMITS, Config, Env
from evorun.support.errors import UsageError
from evorun.support.nested import leaves

# None of these changes what training does, but for a device's rounding.
PLACEMENT = ("workers", "device", "cluster")
REPORTING = ("name", "tags", "loggers", "tensorboard")
CHANGEABLE = (
    "stop.",
    "checkpoint.",
    *PLACEMENT,
    "eval.score_episodes",
    "eval.score_seconds",
    "import_from",
    *REPORTING,
)
_MODEL_KEYS = ("env.kwargs.xml_file", "env.xml_checksum", "env.model_checksum")


def with_overrides(config: Config, overrides: list[Setting]) -> Config:
    """Of a run's own configuration, whose code this imports. New limits replace all of the old ones."""
    saved, values = config.plain(), [setting for setting in overrides if setting.key not in GROUPS]
    for key, value, _ in overrides:
        if key == "cluster" and value != config.cluster.name:
            saved["cluster"].update(name=value, address=None)
        elif (key in GROUPS and value != (saved[key] or {}).get("name")) or (
            key.startswith("optimizer.") and not config.optimizer
        ):
            raise _refusal(key)
        elif key in [f"stop.{limit}" for limit in LIMITS] and value is not None:
            saved["stop"] = dict.fromkeys(saved["stop"])
    given, stop = flat(values), config.stop
    if "eval.score_episodes" in given:
        saved["eval"]["score_seconds"] = None
    elif stop.seconds and config.eval.score_seconds == score_seconds(stop.seconds):  # it follows the limit
        seconds = given.get("stop.seconds", saved["stop"]["seconds"])
        saved["eval"]["score_seconds"] = score_seconds(seconds) if isinstance(seconds, int | float) else None
    return check_whole(Tree(escaped(saved), values).job(), None)


def as_written(saved: dict[str, Any]) -> Config:
    """A run's own configuration, checked as far as that imports nothing."""
    return check_config(Tree(saved).job())


def refuse_changes(before: dict[str, Any], after: Config) -> None:
    if not same_model(Env(**before["env"]), after.env):
        raise UsageError(CHANGED_MODEL)
    old, new = dict(leaves(check_config(before).plain())), dict(leaves(after.plain()))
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
