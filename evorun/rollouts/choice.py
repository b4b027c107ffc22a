"""Choosing the back end that plays a run's episodes."""

import dataclasses
import functools
import logging
from typing import Any, NamedTuple

import gymnasium as gym

from evorun.compute.arrays import HOST
from evorun.compute.placement import Compute
from evorun.compute.workers import WorkerPool
from evorun.config.compiled import compiled_for_training, compiled_here, most_players
from evorun.config.schema import Config
from evorun.environments.checks import checked_traits, env_spec
from evorun.environments.making import EnvMaker, is_mujoco
from evorun.networks.mlp_shape import Architecture, ModuleSpec
from evorun.policies.building import policy_spec
from evorun.policies.policy import PolicySpec
from evorun.rollouts.batched import BatchedRollouts
from evorun.rollouts.interface import Rollouts
from evorun.rollouts.pooled import PooledRollouts
from evorun.rollouts.serial import SerialRollouts
from evorun.support.errors import Unsupported, UsageError

# With fewer parameters, a worker's own forward pass should cost less than a trip to the GPU for each step.
# An MLP's is in NumPy, and uses each weight once; other networks' are in torch, and convolutions use them often.
BATCHED_FROM = {Architecture: 500_000, ModuleSpec: 50_000}
_EPISODES_WORTH_A_WORKER = 8  # of real MuJoCo, which take about as long as starting one
_log = logging.getLogger(__name__)


class Backends(NamedTuple):
    spec: PolicySpec
    training: Rollouts
    scoring: Rollouts  # the real environment, as `evorun eval` plays it


def backends_for(config: Config, compute: Compute, saved_policy: dict[str, Any] | None = None) -> Backends:
    """A run that has begun, and so has a `saved_policy`, goes on as it was, without another check."""
    environment = env_spec(config.env)
    with environment.probe() as env:  # closed before a worker makes its own, since some allow only one
        spec = policy_spec(config, env)
    masked = saved_policy["spec"]["masked"] if saved_policy else checked_traits(config, env).masks_actions
    spec = dataclasses.replace(spec, masked=masked)
    if config.backend != "gymnasium":
        try:
            _require_unwrapped(config)
            training = compiled_for_training(config, env, spec, compute)
            return Backends(spec, training, _real_for_scoring(config, env, spec, compute.workers))
        except Unsupported as reason:
            if config.backend == "compiled":
                raise _not_compiled(reason) from reason
            _log.info("Using the Gymnasium back end: %s.", reason)
    return worker_backends(config, compute.for_workers(environment), spec, compute)


def _require_unwrapped(config: Config) -> None:
    """Gymnasium's record of an environment omits time limits, and whatever a function has done to it."""
    if config.env.wrappers:
        raise Unsupported(f"the wrapper {config.env.wrappers[0].target} has no compiled version")


def _real_for_scoring(config: Config, env: gym.Env[Any, Any], spec: PolicySpec, workers: int) -> Rollouts:
    player = SerialRollouts(env_spec(config.env), spec)
    workers = min(workers, config.eval.score_episodes // _EPISODES_WORTH_A_WORKER)
    if is_mujoco(env) and workers > 1 and not config.env.xml_checksum:
        return PooledRollouts(player, functools.partial(WorkerPool, workers))
    player.start()  # now, since a model's file may be edited while the run lasts
    return player


def evaluation_rollouts(
    config: Config, env: gym.Env[Any, Any], spec: PolicySpec, backend: str, device: str, workers: int
) -> Rollouts:
    """On this machine, from the environment's own start states. What was asked for runs, or is refused."""
    try:
        if backend == "compiled":
            _require_unwrapped(config)
            return compiled_here(config, env, spec, device, workers, real_starts=True)
        if device != HOST:
            return BatchedRollouts(env_spec(config.env), spec, workers, device)
    except Unsupported as reason:
        refusal = _not_compiled(reason) if backend == "compiled" else UsageError(f"{reason}. Leave out --device.")
        raise refusal from reason
    return PooledRollouts(SerialRollouts(env_spec(config.env), spec), functools.partial(WorkerPool, workers))


def _not_compiled(reason: Unsupported) -> UsageError:
    return UsageError(f"The compiled back end cannot run this: {reason}. Use the gymnasium one.")


def worker_backends(config: Config, env_maker: EnvMaker, spec: PolicySpec, compute: Compute) -> Backends:
    most = most_players(config)
    pooled = PooledRollouts(SerialRollouts(env_maker, spec), compute.pools(most))
    if compute.episode_device != HOST:
        try:
            if spec.architecture.size < (least := BATCHED_FROM[type(spec.architecture)]):
                raise Unsupported(f"it has fewer than {least:,} parameters")
            return Backends(spec, BatchedRollouts(env_maker, spec, min(compute.workers, most), compute.device), pooled)
        except Unsupported as reason:
            _log.info("The policy acts in the workers, and only the update runs on %s: %s.", compute.device, reason)
    return Backends(spec, pooled, pooled)
