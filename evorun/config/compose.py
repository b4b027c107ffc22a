"""Layers, lowest first: Hydra's groups, the settings tuned for the task, the user's file, the overrides."""

import contextlib
import copy
import functools
import importlib.resources
import logging
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hydra
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from evorun.config.checks import check_config, check_options, uses_optimizer
from evorun.config.imports import locate_modules
from evorun.config.interpolation import resolve_once_each
from evorun.config.models import with_model_identified
from evorun.config.overrides import GROUPS, Setting, layered
from evorun.config.schema import BUILT_IN_OPPONENT, LIMITS, Config, Env
from evorun.config.yaml_files import read_yaml
from evorun.support.errors import UsageError, suggestion
from evorun.support.nested import leaves

PACKAGE = "evorun.conf"
_log = logging.getLogger(__name__)

OmegaConf.register_new_resolver("evorun.product", lambda *factors: float(f"{math.prod(map(float, factors)):.6g}"))


def choices(group: str) -> list[str]:
    files = importlib.resources.files(PACKAGE).joinpath(group).iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


def compose(from_file: list[Setting], from_command: list[Setting]) -> Config:
    settings = layered(from_file, from_command)
    chosen = _chosen_groups(settings)
    values = [setting for setting in settings if setting.key.removesuffix(".name") not in GROUPS]
    if preset := _preset_for_id(values):
        chosen["env"] = preset

    for group in ("env", "strategy"):  # a game brings self-play, and ARS brings SGD
        chosen = {**_groups(tuple(chosen.items()))[group].get("default_choices", {}), **chosen}
    tree = copy.deepcopy(_groups(tuple(chosen.items())))
    for group in ("env", "strategy"):
        tree[group].pop("default_choices", None)
    for_strategy, for_kind, for_task = (
        tree.strategy.pop("tuned", {}),
        tree.env.pop("base", {}),
        tree.env.pop("tuned", {}),
    )
    given, is_game = dict(values), tree.env.opponent is not None
    if not preset and given.get("env.id", tree.env.id) != tree.env.id:
        tree.env.name, tree.env.kwargs, for_task = "game" if is_game else "gym", {}, {}
    for key in given.keys() & ({"env.max_steps", "env.reuse", "env.wrappers"} if is_game else {"env.opponent"}):
        if given[key] not in (None, []):
            raise UsageError(f"{key} is {'not' if is_game else 'only'} for games, and this is env={tree.env.name}.")
    if is_game and given.get("env.opponent", "") is None:
        raise UsageError("A game needs env.opponent: random, mcts:N, minimax, or a run's folder.")
    tree.merge_with(for_strategy)
    for presets in (for_kind, for_task):
        for layer in (presets.get("any", {}), presets.get(tree.strategy.name, {})):
            tree.merge_with(_applicable(layer, tree))
    cpu_population = tree.strategy.get("population")
    if on_gpu := "gpu_population" in for_task and _plays_on_gpu(tree, given):
        tree.strategy.population = for_task.gpu_population

    if own_limits := any(given.get(f"stop.{limit}") is not None for limit in LIMITS):
        tree.stop = dict.fromkeys(tree.stop)
    if any(key.startswith(("env.kwargs", "env.max_steps", "env.wrappers")) for key in given):
        tree.stop.score = None  # the preset's idea of "solved" was for the unchanged task
    before = dict(leaves({name: resolved(tree[name]) for name in ("rollout", "schedule")}))
    config = with_settings(tree, values)
    _refuse_idle_settings(config, [key for key, value in leaves(config.plain()) if before.get(key, value) != value])
    if on_gpu and config.stop.steps and not own_limits:  # enough for as many generations as on a CPU
        steps = config.stop.steps * max(config.strategy.options["population"], cpu_population) // cpu_population
        return config.model_copy(update={"stop": config.stop.model_copy(update={"steps": steps})})
    return config


def _preset_for_id(values: list[Setting]) -> str | None:
    """A saved configuration, known by the checksum that follows its id, takes nothing from a preset that it lacked."""
    last = next((value for value in reversed(values) if value.key in ("env.id", "env.xml_checksum")), None)
    return _presets_by_id().get(_early_text(last.value)) if last and last.key == "env.id" else None


@functools.cache
def _presets_by_id() -> dict[str, str]:
    """Also without its version, which Gymnasium takes for the latest."""
    folder = Path(str(importlib.resources.files(PACKAGE).joinpath("env")))
    ids = {name: read_yaml(folder / f"{name}.yaml").get("id") for name in choices("env")}
    return {form: name for name, full in ids.items() if full for form in (full, re.sub("-v[0-9]+$", "", full))}


def _early_text(value: Any) -> str:
    """A value that is needed before the others are known. It may come from `${oc.env:NAME}`."""
    with contextlib.suppress(OmegaConfBaseException, RecursionError):
        return str(OmegaConf.create([value])[0])
    return ""


def _plays_on_gpu(tree: DictConfig, given: dict[str, Any]) -> bool:
    """Whether the episodes of a compiled preset do, as far as the settings tell."""
    return (
        _early_text(given.get("device")).startswith("cuda")
        and given.get("backend") != "gymnasium"
        and not given.get("env.wrappers")
        and (tree.policy.name, tree.cluster.name) == ("mlp", "local")
        and all(given.get(f"{part}._target_") in (None, tree[part]._target_) for part in ("policy", "strategy"))
        and "population" in tree.strategy
    )


def _refuse_idle_settings(config: Config, changed: list[str]) -> None:
    for key in changed:
        section, name, *option = key.split(".")
        if section == "schedule" and option != ["shape"] and getattr(config.schedule, name).shape == "constant":
            raise UsageError(f"{key} does nothing while the schedule is constant. Add schedule.{name}.shape=cosine.")
        if config.strategy.name == "alphazero" and not key.startswith("schedule.lr."):
            _log.info("strategy=alphazero does not use %s.", key)


def _applicable(layer: Any, tree: DictConfig) -> Any:
    """Less the options that the chosen policy or strategy does not have."""
    layer = copy.deepcopy(layer)
    for group in ("policy", "strategy"):
        for key in set(layer.get(group, {})) - set(tree[group]):
            del layer[group][key]
    return layer


def with_settings(tree: DictConfig, settings: list[Setting]) -> Config:
    """Apply settings to a whole configuration, then resolve and check it."""
    tuning = tree.pop("tuning", None)
    for key, value in settings:
        with _blaming(key):
            OmegaConf.update(tree, key, value)

    # The learning rate may be derived from other values, so those are checked before it is resolved.
    optimizer = tree.pop("optimizer", None)
    unresolved = OmegaConf.to_container(optimizer) if OmegaConf.is_config(optimizer) else optimizer
    config = check_config({**resolved(tree), "optimizer": unresolved})
    import_from = with_modules_located(config).import_from
    strategy = check_options("strategy", config.strategy, config)
    policy = check_options("policy", config.policy, config)
    tree.tuning, tree.optimizer = tuning, optimizer
    config = check_config({**config.plain(), "optimizer": optimizer and resolved(tree.optimizer)})

    checked_optimizer = config.optimizer and check_options("optimizer", config.optimizer, config)
    if uses_optimizer(strategy) and checked_optimizer is None:
        raise UsageError(f"strategy={strategy.name} needs an optimizer. Add one, such as optimizer=ranger.")
    return config.model_copy(
        update={
            "env": _with_absolute_paths(config.env),
            "import_from": import_from,
            "policy": policy,
            "strategy": strategy,
            "optimizer": checked_optimizer if uses_optimizer(strategy) else None,
            "init_from": config.init_from and _absolute(config.init_from),
        }
    )


@contextlib.contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except RecursionError as error:
        raise UsageError(f"Cannot set {key}: it is nested too deeply, or refers to itself.") from error
    except (OmegaConfBaseException, TypeError, ValueError) as error:
        culprit = getattr(error, "full_key", None) or key
        raise UsageError(f"Cannot set {culprit}: {str(error).splitlines()[0]}") from error


def resolved(tree: DictConfig) -> dict[str, Any]:
    with _blaming("a value"):
        resolve_once_each(tree)
        plain: Any = OmegaConf.to_container(tree, resolve=True, throw_on_missing=True)
    return dict(plain)


def with_modules_located(config: Config) -> Config:
    """Note the folder of the user's own modules, and make them importable, so that they load from anywhere later."""
    folder = locate_modules(config.named_code(), config.import_from)
    return config.model_copy(update={"import_from": folder or (str(Path.cwd()) if config.cluster.files else None)})


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())


def _with_absolute_paths(env: Env) -> Env:
    env = with_model_identified(env)
    if env.opponent and not BUILT_IN_OPPONENT.fullmatch(env.opponent):
        env = env.model_copy(update={"opponent": _absolute(env.opponent)})
    return env


def _chosen_groups(settings: list[Setting]) -> dict[str, str]:
    chosen = {key.removesuffix(".name"): value for key, value in settings if key.removesuffix(".name") in GROUPS}
    for group, name in chosen.items():
        if name not in choices(group):
            hint = " For any other, write env=gym env.id=ID or env=game env.id=NAME." if group == "env" else ""
            raise UsageError(f"There is no {group}={name}. {suggestion(str(name).lower(), choices(group))}{hint}")
    return chosen


@functools.cache
def _groups(chosen: tuple[tuple[str, str], ...]) -> DictConfig:
    with hydra.initialize_config_module(PACKAGE, version_base="1.3"):
        tree = hydra.compose("config", [f"{group}={name}" for group, name in chosen])
    OmegaConf.set_struct(tree, False)
    return tree
