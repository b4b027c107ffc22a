"""Layers, lowest first: Hydra's groups, the settings tuned for the task, the user's file, the overrides."""

import contextlib
import copy
import functools
import importlib.resources
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hydra
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from evorun.config.checks import check_config, check_options, takes_optimizer
from evorun.config.overrides import Setting
from evorun.config.schema import LIMITS, Config, Env
from evorun.support.errors import UsageError, suggestion

PACKAGE = "evorun.conf"
GROUPS = ("env", "strategy", "optimizer", "policy")

OmegaConf.register_new_resolver("evorun.product", lambda *factors: float(f"{math.prod(factors):.6g}"))


def choices(group: str) -> list[str]:
    files = importlib.resources.files(PACKAGE).joinpath(group).iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


def compose(from_file: list[Setting], from_command: list[Setting]) -> Config:
    replaced = _chosen_groups(from_command)
    settings = [s for s in from_file if s.key.partition(".")[0] not in replaced] + from_command
    chosen = _chosen_groups(settings)
    values = [setting for setting in settings if setting.key.removesuffix(".name") not in GROUPS]

    if usual := _groups(tuple(chosen.items())).strategy.get("default_optimizer"):
        chosen.setdefault("optimizer", usual)
    tree = copy.deepcopy(_groups(tuple(chosen.items())))
    tree.strategy.pop("default_optimizer", None)
    for_strategy = tree.strategy.pop("tuned", {})
    for_task = tree.env.pop("tuned", {})
    given = dict(values)
    if given.get("env.id", tree.env.id) != tree.env.id:
        tree.env.name, for_task = "gym", {}
    for layer in (for_strategy, for_task.get("any", {}), for_task.get(tree.strategy.name, {})):
        tree.merge_with(layer)

    if any(f"stop.{limit}" in given for limit in LIMITS):
        tree.stop = dict.fromkeys(tree.stop)
    if any(key.startswith(("env.kwargs", "env.max_steps")) for key in given):
        tree.stop.score = None  # the preset's idea of "solved" was for the unchanged task
    return with_settings(tree, values)


def with_settings(tree: DictConfig, settings: list[Setting]) -> Config:
    """Apply settings to a whole configuration, then resolve and check it."""
    tuning = tree.pop("tuning", None)
    for key, value in settings:
        with _blaming(key):
            OmegaConf.update(tree, key, value)

    # The learning rate may be derived from other values, so those are checked before it is resolved.
    optimizer = tree.pop("optimizer", None)
    config = check_config({**_resolved(tree), "optimizer": None})
    strategy = check_options("strategy", config.strategy)
    tree.tuning, tree.optimizer = tuning, optimizer
    config = check_config({**config.plain(), "optimizer": optimizer and _resolved(tree.optimizer)})

    checked_optimizer = config.optimizer and check_options("optimizer", config.optimizer)
    if takes_optimizer(strategy) and checked_optimizer is None:
        raise UsageError(f"strategy={strategy.name} needs an optimizer. Add one, such as optimizer=ranger.")
    return config.model_copy(
        update={
            "env": _with_absolute_model_path(locate_env_module(config.env)),
            "strategy": strategy,
            "optimizer": checked_optimizer if takes_optimizer(strategy) else None,
            "init_from": config.init_from and str(Path(config.init_from).expanduser().absolute()),
        }
    )


@contextlib.contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except (OmegaConfBaseException, TypeError, ValueError) as error:
        culprit = getattr(error, "full_key", None) or key
        raise UsageError(f"Cannot set {culprit}: {str(error).splitlines()[0]}") from error


def _resolved(tree: DictConfig) -> dict[str, Any]:
    with _blaming("a value"):
        resolved: Any = OmegaConf.to_container(tree, resolve=True, throw_on_missing=True)
    return dict(resolved)


def locate_env_module(env: Env) -> Env:
    """Note the folder of a `module:ID` that is in the current one, so that it loads from anywhere later."""
    module, colon, _ = env.id.partition(":")
    top = module.partition(".")[0]
    known = Path(env.import_from).expanduser().absolute() if env.import_from else None
    for folder in (known, Path.cwd()):
        if colon and folder and ((folder / f"{top}.py").is_file() or (folder / top).is_dir()):
            return env.model_copy(update={"import_from": str(folder)})
    return env


def _with_absolute_model_path(env: Env) -> Env:
    """Gymnasium would look for a bare `xml_file` among its own models, even with the user's edited one at hand."""
    path = Path(str(env.kwargs.get("xml_file", ""))).expanduser()
    if not path.is_file():
        return env
    return env.model_copy(update={"kwargs": {**env.kwargs, "xml_file": str(path.absolute())}})


def _chosen_groups(settings: list[Setting]) -> dict[str, str]:
    chosen = {key.removesuffix(".name"): value for key, value in settings if key.removesuffix(".name") in GROUPS}
    for group, name in chosen.items():
        if name not in choices(group):
            hint = " For a Gymnasium id, write env=gym env.id=ID." if group == "env" else ""
            raise UsageError(f"There is no {group}={name}. {suggestion(str(name).lower(), choices(group))}{hint}")
    return chosen


@functools.cache
def _groups(chosen: tuple[tuple[str, str], ...]) -> DictConfig:
    with hydra.initialize_config_module(PACKAGE, version_base="1.3"):
        tree = hydra.compose("config", [f"{group}={name}" for group, name in chosen])
    OmegaConf.set_struct(tree, False)
    return tree
