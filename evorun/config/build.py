"""Learners from a configuration. Whatever cannot work is refused here, before a folder is made."""

import dataclasses
import logging
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from evorun.compute.arrays import HOST
from evorun.compute.memory import require_memory
from evorun.compute.placement import Compute
from evorun.config.checks import component_class, takes
from evorun.config.memory import require_evolution_memory
from evorun.config.schema import Config, Env
from evorun.environments.checks import refuse_misleading
from evorun.environments.inspection import Traits
from evorun.games.environment import GameEnv, GameEnvMaker
from evorun.games.matches import cohorts
from evorun.games.players import Player as GamePlayer
from evorun.games.players import built_in_player
from evorun.games.rules import load_game
from evorun.games.saved import unpack_player
from evorun.games.self_play import SelfPlayer
from evorun.learners.alphazero import AlphaZero, Setup
from evorun.learners.base import Learner, Settings
from evorun.learners.evolution import EvolutionLearner
from evorun.optim.schedules import Schedule
from evorun.policies.building import initial_model, policy_spec
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import Policy, PolicySpec
from evorun.rollouts.choice import Backends, backends_for, worker_backends
from evorun.strategies import Strategy
from evorun.support.errors import UsageError, require_extra

_GPU_CONTEXT_BYTES = 600e6  # about what CUDA takes for each process
_log = logging.getLogger(__name__)


def opponent_of(env: Env, trained: dict[str, Any] | None) -> GamePlayer:
    """`trained` is the saved policy of the run that `env.opponent` names, if it names one."""
    game = load_game(env.id, env.kwargs)
    return unpack_player(game, trained) if trained else built_in_player(str(env.opponent), game)


def build_learner(
    config: Config,
    workers: int,
    initial: Policy | None = None,
    trained_opponent: dict[str, Any] | None = None,
    saved_policy: dict[str, Any] | None = None,
) -> Learner:
    # torch's results can depend on its thread count, and its threads would compete with the kernels'.
    torch.set_num_threads(1)
    if config.tensorboard:
        require_extra("tensorboard", "tensorboard")
    method: Any = component_class("strategy", config.strategy)
    if not issubclass(method, Strategy | AlphaZero):
        raise UsageError(f"{config.strategy.target} must be a subclass of evorun.strategies.Strategy.")
    compute = Compute(config, workers)
    try:
        return _learner(config, method, compute, initial, trained_opponent, saved_policy)
    except BaseException:
        compute.abandon()
        raise


def _learner(
    config: Config,
    method: Any,
    compute: Compute,
    initial: Policy | None,
    trained_opponent: dict[str, Any] | None,
    saved_policy: dict[str, Any] | None,
) -> Learner:
    if not config.env.is_game:
        if not issubclass(method, Strategy):
            raise UsageError(f"strategy={config.strategy.name} is for games, such as env=tic_tac_toe.")
        return _evolution(config, compute, initial, backends_for(config, compute, saved_policy))

    if config.backend == "compiled":
        raise UsageError("Games have no compiled back end. Leave backend at auto.")
    opponent = opponent_of(config.env, trained_opponent)
    env = GameEnv(opponent)
    spec = dataclasses.replace(policy_spec(config, env, with_value=not issubclass(method, Strategy)), masked=True)
    if not issubclass(method, Strategy):
        return _self_play(config, compute, initial, spec, opponent)
    if not saved_policy:
        refuse_misleading(config, env, Traits(masks_actions=True, reports_survival_bonus=False))
    return _evolution(config, compute, initial, worker_backends(config, GameEnvMaker(opponent), spec, compute))


def _evolution(config: Config, compute: Compute, initial: Policy | None, backends: Backends) -> Learner:
    strategy_class: Any = component_class("strategy", config.strategy)
    (spec, rollouts, scoring), device = backends, compute.device
    population = config.strategy.options.get("population", 1)
    require_evolution_memory(config, device, spec, rollouts, population, strategy_class.vectors_needed(population))
    if device != HOST and not vars(strategy_class).get("supports_gpu"):  # a subclass may add NumPy code
        _log.info("%s stays on the host, since it does not set supports_gpu.", config.strategy.target)
        device = HOST

    model = initial_model(config, spec, initial).to(device)
    optimizer = _optimizer(config, model)
    supplied = {"model": model, "seed": config.seed, "optimizer": optimizer}
    arguments = {name: value for name, value in supplied.items() if takes(config.strategy, name)}
    strategy = strategy_class(**arguments, **config.strategy.options)
    strategy.threads = compute.workers
    normalizer = initial.normalizer if initial else Normalizer.empty(spec.architecture.inputs)
    return EvolutionLearner(strategy, optimizer, spec, normalizer, rollouts, scoring, _settings(config))


def _self_play(
    config: Config, compute: Compute, initial: Policy | None, spec: PolicySpec, opponent: GamePlayer
) -> Learner:
    if spec.normalize:
        raise UsageError("Self-play does not normalise observations. Set policy.normalize=false.")
    options, architecture = config.strategy.options, spec.architecture
    groups = len(cohorts(0, options["games"], options["lockstep"]))
    pool = compute.pools(groups)(SelfPlayer, opponent)
    if (workers := compute.workers) > groups and not compute.on_cluster:
        _log.info("Self-play has work for %d of the %d workers. Raise strategy.games to use all.", groups, workers)

    example_bytes = 4 * architecture.inputs + 2 * architecture.outputs
    anywhere = {
        "strategy.replay_size": 5 * options["replay_size"] * example_bytes,  # with the best's, while saved
        "strategy.games": 3 * options["games"] * min(opponent.game.max_game_length(), 500) * example_bytes,
        "the policy": 128 * architecture.size,
    }
    each_worker = options["cache_size"] * example_bytes + 32 * architecture.size
    require_memory({**anywhere, "workers or strategy.cache_size": pool.memory_needed(each_worker)})
    if compute.device != HOST:
        contexts = pool.count * _GPU_CONTEXT_BYTES * (compute.episode_device != HOST)
        require_memory({**anywhere, "workers": contexts}, compute.device)

    model = initial_model(config, spec, initial).to(compute.device)
    run = Setup(spec, opponent.game, pool, compute.episode_device, _settings(config))
    learner: Learner = component_class("strategy", config.strategy)(model, _optimizer(config, model), run, **options)
    return learner


def _optimizer(config: Config, model: nn.Module) -> Optimizer | None:
    if config.optimizer is None:
        _log.info("strategy=%s uses no optimizer, so optimizer settings have no effect.", config.strategy.name)
        return None
    optimizer: Optimizer = component_class("optimizer", config.optimizer)(
        model.parameters(), **config.optimizer.options
    )
    return optimizer


def _settings(config: Config) -> Settings:
    return Settings(
        seed=config.seed,
        training_episodes=config.rollout.episodes,
        validation_episodes=config.eval.episodes,
        score_episodes=config.eval.score_episodes,
        survival_weight=config.rollout.survival_weight,
        lr_schedule=Schedule(**config.schedule.lr.model_dump()),
        sigma_schedule=Schedule(**config.schedule.sigma.model_dump()),
    )
