"""The settings tuned for a task, as pure functions of what was chosen. They lie between our files and the user's."""

import functools
import re
from typing import Any

from evorun.config.files import BUILT_IN, Setting, choices, flat, read_option
from evorun.config.schema import ERL, LIMITS
from evorun.config.yaml_files import read_yaml
from evorun.support.errors import UsageError, suggestion

TUNED = "env.tuned"
SELF_PLAY_POLICY = f"{TUNED}.self_play_policy"
_CHANGING_THE_TASK = tuple(
    f"env.{key}" for key in ("kwargs", "max_steps", "wrappers", "vary", "observation_noise", "action_noise")
)
Values = dict[str, Any]  # by dotted key


def implied_env(chosen: str, preset: Values, task: Any) -> str | None:
    """Another `env.id` than a built-in option's gets its own preset or none, and never that option's."""
    if task == preset["env.id"] or chosen not in choices("env"):
        return None
    return _presets_by_id().get(str(task), "game" if preset["env.opponent"] else "gym")


@functools.cache
def _presets_by_id() -> dict[str, str]:
    """Also without its version, which Gymnasium takes for the latest."""
    ids = {name: read_yaml(BUILT_IN / f"env/{name}.yaml").get("id") for name in choices("env")}
    return {form: name for name, full in ids.items() if full for form in (full, re.sub("-v[0-9]+$", "", full))}


def tuned(ours: list[Setting], yours: list[Setting], strategies: list[str], known: list[str]) -> list[Setting]:
    """From our `tuned` sections and then the user's, less the options that only other policies or strategies have."""
    is_erl = "erl" in strategies  # which takes so few steps, with so few members, that only the goal carries over
    found = [
        setting
        for setting in _from_tuned(ours, strategies, known)
        if not (is_erl and setting.origin.endswith("tuned.any") and setting.key != "stop.score")
    ]
    if any(key.startswith(_CHANGING_THE_TASK) for key in flat(yours)):
        found.append(Setting("stop.score", None, "the preset's was for the unchanged task"))
    if "env.wrappers" in flat(yours) and "policy.reads" in flat(found):
        found.append(Setting("policy.reads", None, "the preset's was for the unwrapped observation"))
    chosen = flat(found + yours)
    if flat(found).get("policy.whiten") and not (chosen.get("policy.reads") and chosen.get("policy.normalize", True)):
        found.append(Setting("policy.whiten", False, "the preset's was for a few normalised inputs"))
    absent = _built_in_options() - flat(ours).keys()
    return [setting for setting in found + _from_tuned(yours, strategies, known) if setting.key not in absent]


def _from_tuned(settings: list[Setting], strategies: list[str], known: list[str]) -> list[Setting]:
    by_name: dict[str, list[Setting]] = {name: [] for name in ("any", "gpu_population", "self_play_policy", *known)}
    for setting in (setting for setting in settings if setting.key.startswith(TUNED)):
        for path, value in flat([setting]).items():
            name, _, key = path.removeprefix(f"{TUNED}.").partition(".")
            if name not in by_name:
                raise UsageError(f"{setting.origin}: tuned.{name} is no strategy. {suggestion(name, by_name)}")
            by_name[name].append(Setting(key, value, f"{setting.origin}, tuned.{name}"))
    return [setting for name in ("any", *strategies) for setting in by_name.get(name, [])]


@functools.cache
def _built_in_options() -> set[str]:
    options = [(group, name) for group in ("policy", "strategy") for name in choices(group)]
    return {key for group, name in options for key in flat(_settings_of(group, name)) if key.startswith(group)}


def _settings_of(group: str, name: str) -> list[Setting]:
    return read_option(BUILT_IN, f"{group}/{name}").settings_as_option(group)


def for_final_optimizer(
    preset: list[Setting], yours: list[Setting], options: set[str]
) -> tuple[list[Setting], list[Setting]]:
    """Without what was set for another class. `options` are the origins of the optimizer's chosen options."""
    targets = [setting for setting in preset + yours if setting.key == "optimizer._target_"]
    if not (others := {setting.origin for setting in targets if setting.value != targets[-1].value}):
        return preset, yours
    last, origins = targets[-1], [setting.origin for setting in preset + yours]
    stale = (others | options).intersection(origins[: origins.index(last.origin)])
    preset, yours = (
        [setting for setting in part if not (setting.origin in stale and setting.key.startswith("optimizer."))]
        for part in (preset, yours)
    )
    name = [] if last.origin in options else [Setting("optimizer.name", "custom", "the group's choice")]
    return preset + _settings_of("optimizer", "custom") + name, yours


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
    if isinstance(seconds := given.get("stop.seconds"), int | float) and "eval.score_episodes" not in given:
        found.append(Setting("eval.score_seconds", score_seconds(seconds), "follows stop.seconds"))
    return found


def score_seconds(stop_seconds: float) -> float:
    return max(10, min(stop_seconds, 1e18) / 10)


def _plays_on_gpu(preset: Values, values: Values) -> bool:
    """Whether the episodes of a compiled preset do, as far as the settings tell."""
    return (
        str(values.get("device")).startswith("cuda")
        and values.get("backend") not in ("gymnasium", "vector")
        and not values.get("env.wrappers")
        and values.get("strategy._target_") != ERL
        and values.get("cluster.name") == "local"
        and all(values.get(key) == preset.get(key) for key in ("policy._target_", "strategy._target_"))
        and {"policy.hidden", "strategy.population"} <= preset.keys()
    )
