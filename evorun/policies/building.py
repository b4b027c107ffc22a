"""The policy that a configuration describes."""

import json
from typing import Any

import gymnasium as gym
import numpy as np
from torch import nn

from evorun.config.schema import Config
from evorun.networks.layout import Layout
from evorun.networks.mlp_network import network_of
from evorun.networks.modules import build_module
from evorun.policies import spaces
from evorun.policies.policy import Policy, PolicySpec
from evorun.support.errors import UsageError
from evorun.support.keys import derive_key


def policy_spec(config: Config, env: gym.Env[Any, Any], more_outputs: int = 0) -> PolicySpec:
    observations, actions, policy = env.observation_space, env.action_space, config.policy
    for space in (observations, actions):
        spaces.describe(space)  # refuses the unsupported kinds
    inputs, outputs = (int(gym.spaces.flatdim(space)) for space in (observations, actions))
    shape = observations.shape if isinstance(observations, gym.spaces.Box) else None
    network = network_of(policy.target, policy.options, shape or (inputs,), outputs + more_outputs)
    if not policy.target.startswith("evorun."):
        network.runner().forward(np.zeros(inputs, np.float32))  # fails now, and not in a worker
    return PolicySpec(observations, actions, network, policy.normalize)


def initial_model(config: Config, spec: PolicySpec, source: Policy | None) -> nn.Module:
    """Only trainable parameters depend on the seed. Any others are then the same wherever the module is built."""
    if source:
        _check_fits(source.spec, spec, config)
        return build_module(spec.network, parameters=source.parameters)
    seeded = build_module(spec.network, derive_key(config.seed, "initial weights"))
    return build_module(spec.network, parameters=Layout(seeded).read().numpy())


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _check_fits(source: PolicySpec, target: PolicySpec, config: Config) -> None:
    had, needs = ((spec.network.inputs, spec.network.outputs) for spec in (source, target))
    if had != needs:
        raise UsageError(
            f"init_from: that policy has {had[0]} inputs and {had[1]} outputs, but this run on {config.env.id} "
            f"needs {needs[0]} and {needs[1]}. Choose the environment and the kind of strategy that it was for."
        )
    if source.network.target != target.network.target:
        raise UsageError(f"init_from: that run's policy is a {source.network.target}. Choose that kind with policy=.")
    old, new = ({**spec.network.options, "normalize": spec.normalize} for spec in (source, target))
    if fixes := [f"policy.{key}={_as_typed(old[key])}" for key in old if old[key] != new.get(key)]:
        raise UsageError(f"init_from: that run has another policy. To match it, add {' '.join(fixes)}")
