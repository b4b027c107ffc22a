"""The settings tuned for a task, as pure functions of what was chosen. They lie between our files and the user's."""

import functools
import re
from typing import Any

from evorun.config.files import BUILT_IN, Setting, choices
from evorun.config.schema import LIMITS
from evorun.config.yaml_files import read_yaml
from evorun.support.errors import UsageError, suggestion
from evorun.support.nested import leaves

TUNED = "env.tuned"
Values = dict[str, Any]  # by dotted key


def implied_choices(chosen: dict[str, str], ours: Values, given: Values) -> list[str]:
    """Another `env.id` or optimizer's class than a built-in option's must not get that option's settings."""
    implied = []
    if (task := given.get("env.id", ours.get("env.id"))) != ours.get("env.id") and chosen["env"] in choices("env"):
        implied.append(f"env={_presets_by_id().get(str(task), 'game' if ours['env.opponent'] else 'gym')}")
    target = ours.get("optimizer._target_")
    if given.get("optimizer._target_", target) != target and chosen["optimizer"] in choices("optimizer"):
        implied.append("optimizer=custom")
    return implied


@functools.cache
def _presets_by_id() -> dict[str, str]:
    """Also without its version, which Gymnasium takes for the latest."""
    ids = {name: read_yaml(BUILT_IN / f"env/{name}.yaml").get("id") for name in choices("env")}
    return {form: name for name, full in ids.items() if full for form in (full, re.sub("-v[0-9]+$", "", full))}


def tuned(settings: list[Setting], strategies: list[str], known: list[str]) -> list[Setting]:
    """The `tuned` sections' settings for any strategy, and then for these among the known ones."""
    by_name: dict[str, list[Setting]] = {name: [] for name in ("any", "gpu_population", *known)}
    for setting in settings:
        for path, value in leaves({setting.key: setting.value}) if setting.key.startswith(TUNED) else ():
            name, _, key = path.removeprefix(f"{TUNED}.").partition(".")
            if name not in by_name:
                raise UsageError(
                    f"{setting.origin} has tuned.{name}, which is no strategy. {suggestion(name, by_name)}"
                )
            by_name[name].append(Setting(key, value, f"{setting.origin}, tuned.{name}"))
    return [setting for name in ("any", *strategies) for setting in by_name.get(name, [])]


def adjustments(preset: Values, given: Values, values: Values) -> list[Setting]:
    """Where a preset gives way to what the user has set. `values` are those of both together."""
    found, gpu_population = [], values.get(f"{TUNED}.gpu_population")
    if gpu_population and _plays_on_gpu(preset, values):
        population, usual = given.get("strategy.population", gpu_population), preset["strategy.population"]
        found.append(Setting("strategy.population", gpu_population, "tuned.gpu_population"))
        if preset["stop.steps"] and isinstance(population, int | float) and usual < population < 1e9:
            steps = int(preset["stop.steps"] * population) // usual
            found.append(Setting("stop.steps", steps, "the preset's, for as many generations as on a CPU"))
    if any(given.get(f"stop.{limit}") is not None for limit in LIMITS):
        found += [Setting(f"stop.{name}", None, "replaced by your limit") for name in (*LIMITS, "score")]
    if any(key.startswith(("env.kwargs", "env.max_steps", "env.wrappers")) for key in given):
        found.append(Setting("stop.score", None, "the preset's was for the unchanged task"))
    return found


def _plays_on_gpu(preset: Values, values: Values) -> bool:
    """Whether the episodes of a compiled preset do, as far as the settings tell."""
    return (
        str(values.get("device")).startswith("cuda")
        and values.get("backend") != "gymnasium"
        and not values.get("env.wrappers")
        and values.get("cluster.name") == "local"
        and all(values.get(key) == preset.get(key) for key in ("policy._target_", "strategy._target_"))
        and {"policy.hidden", "strategy.population"} <= preset.keys()
    )
