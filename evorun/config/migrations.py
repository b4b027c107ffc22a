"""Configurations that earlier releases saved, in today's form."""

import re
from typing import Any

from evorun.support.errors import UsageError

FORMAT_VERSION = 2  # of a run's configuration and its checkpoints
# A preset must not fill these in.
_NEW_IN_2: dict[str, Any] = {"policy": {"reads": None, "whiten": False}, "rollout": {"max_steps": None, "batch": 512}}
_NEW_IN_SELF_PLAY = {"search": "puct", "candidates": 16, "value_scale": 0.3, "result_decay": 0.0, "averaging": 0.0}


def is_saved(config: dict[str, Any]) -> bool:
    """By a key that every run has written, and that no user would."""
    return isinstance(config.get("env"), dict) and "xml_checksum" in config["env"]


def migrated(config: dict[str, Any], for_overriding: bool = False) -> dict[str, Any]:
    """A file that a user wrote, which has only some of the keys, stays as it is."""
    version = config.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UsageError(f"This configuration has format {version}, from a later evorun. Upgrade evorun to open it.")
    if isinstance(policy := config.get("policy"), dict) and isinstance(policy.get("_target_"), str):
        config = {**config, "policy": {**policy, "_target_": _moved(policy["_target_"])}}
    if version is None and is_saved(config):
        added = {key: {**new, **config[key]} for key, new in _NEW_IN_2.items() if isinstance(config.get(key), dict)}
        if isinstance(strategy := config.get("strategy"), dict) and strategy.get("name") == "alphazero":
            added["strategy"] = {**_NEW_IN_SELF_PLAY, "symmetries": [], **strategy}
        return {**config, **added, "env": _env_from_format_1(config["env"], for_overriding), "format_version": 2}
    return config


def migrated_network(saved: dict[str, Any]) -> dict[str, Any]:
    """In format 1 the MLP had a form of its own, and other networks noted their size."""
    if "target" in saved:
        return {"target": _moved(saved["target"]), **{key: saved[key] for key in ("options", "input_shape", "outputs")}}
    options = {"hidden": list(saved["hidden"]), "activation": saved["activation"], "layer_norm": saved["layer_norm"]}
    shapes = {"input_shape": (saved["inputs"],), "outputs": saved["outputs"]}
    return {"target": "evorun.networks.mlp.MLP", "options": options, **shapes}


def _moved(target: str) -> str:
    return re.sub(r"^evorun\.policies\.(?=(mlp|lstm|conv|resnet)\.)", "evorun.networks.", target)


def _env_from_format_1(env: dict[str, Any], for_overriding: bool) -> dict[str, Any]:
    wrappers = env.get("wrappers")
    if wrappers and isinstance(wrappers, list) and env.get("max_steps"):  # which counted inside the wrappers
        steps = "${env.max_steps}" if for_overriding else env["max_steps"]
        limit = {"_target_": "gymnasium.wrappers.TimeLimit", "max_episode_steps": steps}
        env = {**env, "wrappers": [limit, *wrappers]}
    return {**env, "model_checksum": None, "vary": {}, "observation_noise": 0.0, "action_noise": 0.0}
