"""Choosing the back end that plays a run's episodes."""

import functools
import logging
from typing import Any, NamedTuple

import gymnasium as gym

from evorun.config.compiled import compiled_for_training, compiled_here, most_players
from evorun.config.compute import Compute
from evorun.config.policies import policy_spec
from evorun.config.schema import Config, Env
from evorun.kernels.task import Unsupported
from evorun.policies.architecture import Architecture, ModuleSpec
from evorun.policies.policy import PolicySpec
from evorun.rollouts.batched import BatchedRollouts
from evorun.rollouts.environments import DEFAULT_STEP_CAP, EnvMaker, EnvSpec
from evorun.rollouts.interface import Rollouts
from evorun.rollouts.player import Player
from evorun.rollouts.pooled import PooledRollouts
from evorun.support.arrays import HOST
from evorun.support.errors import UsageError
from evorun.support.workers import WorkerPool

# With fewer parameters, a worker's own forward pass should cost less than a trip to the GPU for each step.
# An MLP's is in NumPy, and uses each weight once; other networks' are in torch, and convolutions use them often.
BATCHED_FROM = {Architecture: 500_000, ModuleSpec: 50_000}
_log = logging.getLogger(__name__)


class Backends(NamedTuple):
    spec: PolicySpec
    training: Rollouts
    scoring: Rollouts  # the real environment, as `evorun eval` plays it


def env_spec(env: Env) -> EnvSpec:
    return EnvSpec(env.id, env.kwargs, env.max_steps, env.reuse, [wrapper.model_dump() for wrapper in env.wrappers])


def backends_for(config: Config, compute: Compute) -> Backends:
    environment = env_spec(config.env)
    with environment.probe() as env:
        spec = policy_spec(config, env)
        if not (env.spec and env.spec.max_episode_steps):
            cap = f"{DEFAULT_STEP_CAP:,}"
            _log.info("%s has no time limit, so episodes end at %s steps. env.max_steps sets one.", config.env.id, cap)
        if config.backend != "gymnasium":
            try:
                training, scoring = compiled_for_training(config, env, spec, compute), Player(environment, spec)
                scoring.start()  # now, since a model's file may be edited while the run lasts
                return Backends(spec, training, scoring)
            except Unsupported as reason:
                if config.backend == "compiled":
                    raise _not_compiled(reason) from reason
                _log.info("Using the Gymnasium back end: %s.", reason)
    return worker_backends(config, compute.for_workers(environment), spec, compute)


def evaluation_rollouts(
    config: Config, env: gym.Env[Any, Any], spec: PolicySpec, backend: str, device: str, workers: int
) -> Rollouts:
    """On this machine, from the environment's own start states. What was asked for runs, or is refused."""
    try:
        if backend == "compiled":
            return compiled_here(config, env, spec, device, workers, real_starts=True)
        if device != HOST:
            return BatchedRollouts(env_spec(config.env), spec, workers, device)
    except Unsupported as reason:
        refusal = _not_compiled(reason) if backend == "compiled" else UsageError(f"{reason}. Leave out --device.")
        raise refusal from reason
    return PooledRollouts(Player(env_spec(config.env), spec), functools.partial(WorkerPool, workers))


def _not_compiled(reason: Unsupported) -> UsageError:
    return UsageError(f"The compiled back end cannot run this: {reason}. Use the gymnasium one.")


def worker_backends(config: Config, env_maker: EnvMaker, spec: PolicySpec, compute: Compute) -> Backends:
    most = most_players(config)
    pooled = PooledRollouts(Player(env_maker, spec), compute.pools(most))
    if compute.episode_device != HOST:
        try:
            if spec.architecture.size < (least := BATCHED_FROM[type(spec.architecture)]):
                raise Unsupported(f"it has fewer than {least:,} parameters")
            return Backends(spec, BatchedRollouts(env_maker, spec, min(compute.workers, most), compute.device), pooled)
        except Unsupported as reason:
            _log.info("The policy acts in the workers, and only the update runs on %s: %s.", compute.device, reason)
    return Backends(spec, pooled, pooled)
