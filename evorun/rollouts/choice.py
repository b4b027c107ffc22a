"""Where episodes are played: on threads, in workers, on a GPU or on a cluster."""

import dataclasses
import logging
from typing import Any, NamedTuple

import gymnasium as gym

from evorun.compute.arrays import HOST
from evorun.compute.placement import Compute
from evorun.config.schema import MAX_WORKERS, Config
from evorun.environments.making import EnvMaker, EnvSpec, step_limit
from evorun.environments.measures import chosen_measures
from evorun.networks.batched import BatchedNetwork
from evorun.policies.policy import PolicySpec
from evorun.rollouts.actors import if_compiled
from evorun.rollouts.batched import BatchedRollouts
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.gpu import GpuRollouts
from evorun.rollouts.interface import Rollouts
from evorun.rollouts.pooled import PooledRollouts
from evorun.rollouts.serial import SerialRollouts
from evorun.rollouts.vector import VectorRollouts
from evorun.support.errors import Unsupported, UsageError
from evorun.tasks import has_compiled_vector
from evorun.tasks.catalog import compiled_task
from evorun.tasks.task import Task

_TRANSFER_WORK = 2**17  # multiplications in a GPU's thread, in the time of a generation's trip to the host and back
_MOST_BATCHED_PARAMETERS = 1_000_000  # beyond that, few members fit in memory at once
_log = logging.getLogger(__name__)


class Backends(NamedTuple):
    spec: PolicySpec
    training: Rollouts
    scoring: Rollouts  # the real environment, as `evorun eval` plays it


def worker_backends(config: Config, env_maker: EnvMaker, spec: PolicySpec, compute: Compute) -> Backends:
    most = _most_players(config)
    pooled = PooledRollouts(SerialRollouts(env_maker, spec), compute.pools(most))
    if compute.episode_device != HOST:
        try:
            if spec.network.size < spec.network.batched_from:
                raise Unsupported(f"it has fewer than {spec.network.batched_from:,} parameters")
            return Backends(spec, BatchedRollouts(env_maker, spec, min(compute.workers, most), compute.device), pooled)
        except Unsupported as reason:
            _log.info("The policy acts in the workers, and only the update runs on %s: %s.", compute.device, reason)
    return Backends(spec, pooled, pooled)


def vector_for_training(
    config: Config, env_spec: EnvSpec, env: gym.Env[Any, Any], spec: PolicySpec, compute: Compute
) -> Rollouts:
    """`env_spec` is of the vector form, and `env` the one that scores."""
    if not env_spec.registration.vector_entry_point:
        raise Unsupported(f"{env_spec.id} has no vector_entry_point")
    if env_spec.wrappers or env_spec.variation:
        raise Unsupported("env.wrappers, env.vary and noise do not apply to a vector_entry_point")
    options = {}
    if has_compiled_vector(env_spec.registration):
        _require_measures(config, compiled_task(env))  # which also gives its reason, if there is no such task
        options = {"precision": config.rollout.precision, "threads": 1}
    try:
        with dataclasses.replace(env_spec, kwargs=env_spec.kwargs | options).probe() as one:
            if (one.observation_space, one.action_space) != (env.observation_space, env.action_space):
                raise Unsupported("its vector form has other spaces than its single form")
    except UsageError as error:
        raise Unsupported(f"its vector form fails ({str(error).rstrip('.')})") from error
    if not if_compiled(spec.network):
        if spec.network.size > _MOST_BATCHED_PARAMETERS:
            raise Unsupported(f"a torch network in a vector has at most {_MOST_BATCHED_PARAMETERS:,} parameters")
        BatchedNetwork(spec.network, HOST)
    most = 2 * -(-_most_players(config) * config.rollout.episodes // config.rollout.batch)
    there = dataclasses.replace(env_spec, kwargs=compute.keywords_for_workers() | options)
    return VectorRollouts(there, spec, step_limit(env), config.rollout.batch, compute.pools(most))


def compiled_here(
    config: Config, env: gym.Env[Any, Any], spec: PolicySpec, device: str, threads: int, real_starts: bool = False
) -> CompiledRollouts | GpuRollouts:
    if config.env.wrappers:  # Gymnasium's record of an environment omits time limits, and what a function has done
        raise Unsupported(f"the wrapper {config.env.wrappers[0].target} has no compiled version")
    if device == HOST:
        return CompiledRollouts(env, spec, threads, config.rollout.precision, real_starts)
    return GpuRollouts(env, spec, device, config.rollout.precision, real_starts)


def compiled_for_training(config: Config, env: gym.Env[Any, Any], spec: PolicySpec, compute: Compute) -> Rollouts:
    if not compute.on_cluster:
        rollouts = compiled_here(config, env, spec, compute.device, compute.workers)
        _require_measures(config, rollouts.plan.task)
        if isinstance(rollouts, GpuRollouts) and _leaves_the_gpu(config, rollouts, compute.device):
            return compiled_here(config, env, spec, HOST, compute.workers)
        return rollouts
    single = compiled_here(config, env, spec, HOST, 1)
    _require_measures(config, single.plan.task)
    most = -(-_most_players(config) * config.rollout.episodes // single.plan.width)
    # A share ends with lanes idle until its longest episode does, so each lane gets several.
    return PooledRollouts(single, compute.pools(most), least_episodes=4 * single.plan.width)


def _require_measures(config: Config, task: Task) -> None:
    if lacking := [name for name in config.measures if not chosen_measures(name, task.measures)]:
        raise Unsupported(f"{lacking[0]} is not among the compiled measures ({', '.join(task.measures) or 'none'})")


def _leaves_the_gpu(config: Config, rollouts: GpuRollouts, device: str) -> bool:
    """Says so if the GPU gets too few episodes at once to beat the CPU, and `backend=auto` then leaves it."""
    members, episodes = config.strategy.options.get("population") or 1, config.rollout.episodes
    at_once, enough = rollouts.episodes_at_once(members, episodes), rollouts.episodes_to_match_the_host
    if at_once >= enough:
        return False
    can_grow = rollouts.episodes_at_once(enough, episodes) >= enough
    advice = "Raise strategy.population" if can_grow else "Shrink policy.hidden or raise rollout.episodes"
    if config.backend == "auto" and rollouts.episode_work > _TRANSFER_WORK:
        _log.info(
            "Episodes are played on the CPU, and only the update runs on %s: it would get only %d at once, "
            "which is probably slower than 16 cores. %s, or insist with backend=compiled.",
            *(device, at_once, advice),
        )
        return True
    _log.info("A GPU needs many episodes at once, and gets only %d. %s.", at_once, advice)
    return False


def _most_players(config: Config) -> int:
    """Of a generation or a validation. A user's strategy may have no such option as `population`."""
    return max(int(config.strategy.options.get("population") or MAX_WORKERS), config.eval.episodes)
