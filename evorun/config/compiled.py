"""Where a compiled task's episodes are played: on threads, a GPU or a cluster."""

import logging
from typing import Any

import gymnasium as gym

from evorun.config.compute import Compute
from evorun.config.schema import MAX_WORKERS, Config
from evorun.policies.policy import PolicySpec
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.gpu import GpuRollouts
from evorun.rollouts.interface import Rollouts
from evorun.rollouts.pooled import PooledRollouts
from evorun.support.arrays import HOST

_FEW_GPU_THREADS = 2048
_log = logging.getLogger(__name__)


def compiled_here(
    config: Config, env: gym.Env[Any, Any], spec: PolicySpec, device: str, threads: int, real_starts: bool = False
) -> Rollouts:
    if device == HOST:
        return CompiledRollouts(env, spec, threads, config.rollout.precision, real_starts)
    return GpuRollouts(env, spec, device, config.rollout.precision, real_starts)


def compiled_for_training(config: Config, env: gym.Env[Any, Any], spec: PolicySpec, compute: Compute) -> Rollouts:
    if not compute.on_cluster:
        rollouts = compiled_here(config, env, spec, compute.device, compute.workers)
        episodes = config.strategy.options.get("population", 1) * config.rollout.episodes
        if compute.device != HOST and episodes < _FEW_GPU_THREADS:
            _log.info(
                "A GPU plays one episode a thread, and gets only %d at once. Raise strategy.population.", episodes
            )
        return rollouts
    single = CompiledRollouts(env, spec, 1, config.rollout.precision)
    most = -(-most_players(config) * config.rollout.episodes // single.plan.width)
    # A share ends with lanes idle until its longest episode does, so each lane gets several.
    return PooledRollouts(single, compute.pools(most), least_episodes=4 * single.plan.width)


def most_players(config: Config) -> int:
    """Of a generation or a validation. A user's strategy may have no such option as `population`."""
    return max(int(config.strategy.options.get("population") or MAX_WORKERS), config.eval.episodes)
