"""The policy that a configuration describes."""

import itertools
from typing import Any

import gymnasium as gym
import numpy as np
from torch import nn

from evorun.config.schema import Config
from evorun.networks.kinds import network_of
from evorun.networks.layout import Layout
from evorun.networks.modules import build_module
from evorun.policies import spaces
from evorun.policies.policy import Policy, PolicySpec
from evorun.policies.whitening import MAX_WHITENED_INPUTS
from evorun.support.errors import UsageError
from evorun.support.keys import derive_key
from evorun.support.nested import as_typed


def policy_spec(config: Config, env: gym.Env[Any, Any], more_outputs: int = 0) -> PolicySpec:
    observations, actions, policy = env.observation_space, env.action_space, config.policy
    for space in (observations, actions):
        spaces.describe(space)  # refuses the unsupported kinds
    inputs, outputs = (int(gym.spaces.flatdim(space)) for space in (observations, actions))
    shape = observations.shape if isinstance(observations, gym.spaces.Box) else None
    if reads := policy.reads and _numbers_read(config, env, inputs):
        inputs, shape = len(reads), None
    if policy.whiten and not policy.normalize:
        raise UsageError("policy.whiten needs policy.normalize=true. Set that, or policy.whiten=false.")
    if policy.whiten and inputs > MAX_WHITENED_INPUTS:
        raise UsageError(
            f"policy.whiten takes at most {MAX_WHITENED_INPUTS} inputs, and this policy has {inputs:,}. "
            "Choose fewer with policy.reads, or set policy.whiten=false."
        )
    network = network_of(policy.target, policy.options, shape or (inputs,), outputs + more_outputs)
    if not policy.target.startswith("evorun."):
        network.runner().forward(np.zeros(inputs, np.float32))  # fails now, and not in a worker
    return PolicySpec(observations, actions, network, policy.normalize, reads=reads or None, whiten=policy.whiten)


def _numbers_read(config: Config, env: gym.Env[Any, Any], size: int) -> tuple[int, ...]:
    """MuJoCo's environments name the parts of their observations."""
    if config.env.is_game:
        raise UsageError("A game's policy reads the whole position. Set policy.reads=null.")
    sizes = {
        name: n for name, n in getattr(env.unwrapped, "observation_structure", {}).items() if name != "skipped_qpos"
    }
    is_whole = sum(sizes.values()) == size and env.observation_space == env.unwrapped.observation_space
    ends = dict(zip(sizes, itertools.accumulate(sizes.values()), strict=True)) if is_whole else {}
    numbers: set[int] = set()
    for item in config.policy.reads or ():
        if item not in ends and item not in range(size):
            names = "".join(f", {name}" for name in ends)
            raise UsageError(f"policy.reads: the observation has no {item!r}. Choose from 0 to {size - 1}{names}.")
        numbers.update(range(ends[item] - sizes[item], ends[item]) if isinstance(item, str) else [item])
    if not numbers:
        raise UsageError("policy.reads names only parts that this observation leaves out.")
    return tuple(sorted(numbers))


def initial_model(config: Config, spec: PolicySpec, source: Policy | None) -> nn.Module:
    """Only trainable parameters depend on the seed. Any others are then the same wherever the module is built."""
    if source:
        _check_fits(source.spec, spec, config)
        return build_module(spec.network, parameters=source.parameters)
    seeded = build_module(spec.network, derive_key(config.seed, "initial weights"))
    return build_module(spec.network, parameters=Layout(seeded).read().numpy())


def _check_fits(source: PolicySpec, target: PolicySpec, config: Config) -> None:
    if source.reads != target.reads and source.observation_space.shape == target.observation_space.shape:
        raise UsageError(
            f"init_from: that policy reads other inputs. To match it, add policy.reads={as_typed(source.reads)}"
        )
    had, needs = ((spec.network.inputs, spec.network.outputs) for spec in (source, target))
    if had != needs:
        raise UsageError(
            f"init_from: that policy has {had[0]} inputs and {had[1]} outputs, but this run on {config.env.id} "
            f"needs {needs[0]} and {needs[1]}. Choose the environment and the kind of strategy that it was for."
        )
    if source.network.target != target.network.target:
        raise UsageError(f"init_from: that run's policy is a {source.network.target}. Choose that kind with policy=.")
    old, new = (
        {**spec.network.options, "normalize": spec.normalize, "whiten": spec.whiten} for spec in (source, target)
    )
    if fixes := [f"policy.{key}={as_typed(old[key])}" for key in old if old[key] != new.get(key)]:
        raise UsageError(f"init_from: that run has another policy. To match it, add {' '.join(fixes)}")
