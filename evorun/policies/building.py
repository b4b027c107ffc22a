"""The policy that a configuration describes."""

import contextlib
import json
import math
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from evorun.config.checks import component_class
from evorun.config.schema import Config
from evorun.networks.layout import Layout
from evorun.networks.mlp import MLP
from evorun.networks.mlp_shape import Architecture, ModuleSpec
from evorun.networks.modules import TorchNetwork, build_module
from evorun.policies import spaces
from evorun.policies.policy import Policy, PolicySpec
from evorun.support.errors import UsageError
from evorun.support.keys import derive_key


def policy_spec(config: Config, env: gym.Env[Any, Any], with_value: bool = False) -> PolicySpec:
    observations, actions, policy = env.observation_space, env.action_space, config.policy
    for space in (observations, actions):
        spaces.describe(space)  # refuses the unsupported kinds
    shape = observations.shape if isinstance(observations, gym.spaces.Box) else None
    shape, outputs = (
        shape or (int(gym.spaces.flatdim(observations)),),
        int(spaces.action_decoder(actions).size) + with_value,
    )
    architecture: Architecture | ModuleSpec
    if component_class("policy", policy) is MLP:
        options = {**policy.options, "hidden": tuple(policy.options["hidden"])}
        architecture = Architecture(inputs=math.prod(shape), outputs=outputs, **options)
    else:
        architecture = ModuleSpec(policy.target, policy.options, shape, outputs, size=0)
        # Ours are measured without memory, so that one which cannot fit is refused instead of tried.
        with torch.device("meta") if policy.target.startswith("evorun.") else contextlib.nullcontext():
            module = build_module(architecture)
        architecture = architecture._replace(size=Layout(module).size)
        if config.env.is_game and hasattr(module, "state_size"):
            raise UsageError("A game's position shows everything, so its policy cannot be recurrent. Use policy=mlp.")
        if not policy.target.startswith("evorun."):
            TorchNetwork(architecture).forward(np.zeros(architecture.inputs, np.float32))  # fails now, not in a worker
    return PolicySpec(observations, actions, architecture, policy.normalize)


def initial_model(config: Config, spec: PolicySpec, source: Policy | None) -> nn.Module:
    """Only trainable parameters depend on the seed. Any others are then the same wherever the module is built."""
    if source:
        _check_fits(source.spec, spec, config)
        return build_module(spec.architecture, parameters=source.parameters)
    seeded = build_module(spec.architecture, derive_key(config.seed, "initial weights"))
    return build_module(spec.architecture, parameters=Layout(seeded).read().numpy())


def _settings(spec: PolicySpec) -> dict[str, Any]:
    network = spec.architecture
    if isinstance(network, ModuleSpec):
        return {"_target_": network.target, **network.options, "normalize": spec.normalize}
    shape = {"hidden": list(network.hidden), "activation": network.activation, "layer_norm": network.layer_norm}
    return {"_target_": f"{MLP.__module__}.MLP", **shape, "normalize": spec.normalize}


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _check_fits(source: PolicySpec, target: PolicySpec, config: Config) -> None:
    had, needs = ((spec.architecture.inputs, spec.architecture.outputs) for spec in (source, target))
    if had != needs:
        raise UsageError(
            f"init_from: that policy has {had[0]} inputs and {had[1]} outputs, but this run on {config.env.id} "
            f"needs {needs[0]} and {needs[1]}. Choose the environment and the kind of strategy that it was for."
        )
    old, new = _settings(source), _settings(target)
    if old["_target_"] != new["_target_"]:
        raise UsageError(f"init_from: that run's policy is a {old['_target_']}. Choose the same kind with policy=.")
    if fixes := [f"policy.{key}={_as_typed(old[key])}" for key in old if old[key] != new.get(key)]:
        raise UsageError(f"init_from: that run has another policy. To match it, add {' '.join(fixes)}")
