"""Learners from a configuration. Whatever cannot work is refused here, before a folder is made."""

import logging
from typing import Any

import gymnasium as gym
import torch
from torch import nn
from torch.optim import Optimizer

from evorun.config.checks import component_class, takes
from evorun.config.policies import initial_model, policy_spec
from evorun.config.schema import Config, Env
from evorun.games.environment import GameEnv, GameEnvMaker
from evorun.games.players import Player as GamePlayer
from evorun.games.players import built_in_player
from evorun.games.rules import load_game
from evorun.games.saved import unpack_player
from evorun.kernels.task import Unsupported
from evorun.learners.evolution import EvolutionLearner
from evorun.learners.interface import Learner, Settings
from evorun.optim.schedules import Schedule
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import Policy, PolicySpec
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.environments import DEFAULT_STEP_CAP, EnvSpec
from evorun.rollouts.gymnasium import WORKER_BYTES, GymnasiumRollouts
from evorun.rollouts.interface import Rollouts
from evorun.rollouts.player import Player
from evorun.strategies import Strategy
from evorun.support.errors import UsageError
from evorun.support.imports import require_extra
from evorun.support.memory import require_memory

_log = logging.getLogger(__name__)


def env_spec(env: Env) -> EnvSpec:
    return EnvSpec(env.id, env.kwargs, env.max_steps, env.reuse, [wrapper.model_dump() for wrapper in env.wrappers])


def opponent_of(env: Env, trained: dict[str, Any] | None) -> GamePlayer:
    """`trained` is the saved policy of the run that `env.opponent` names, if it names one."""
    game = load_game(env.id, env.kwargs)
    return unpack_player(game, trained) if trained else built_in_player(str(env.opponent), game)


def build_learner(
    config: Config, workers: int, initial: Policy | None = None, trained_opponent: dict[str, Any] | None = None
) -> Learner:
    # torch's results can depend on its thread count, and its threads would compete with the kernels'.
    torch.set_num_threads(1)
    if config.tensorboard:
        require_extra("tensorboard", "tensorboard")
    method: Any = component_class("strategy", config.strategy)
    if not issubclass(method, Strategy) and config.strategy.name != "alphazero":
        raise UsageError(f"{config.strategy.target} must be a subclass of evorun.strategies.Strategy.")
    if not config.env.is_game:
        if not issubclass(method, Strategy):
            raise UsageError(f"strategy={config.strategy.name} is for games, such as env=tic_tac_toe.")
        return _evolution(config, workers, initial, *_gymnasium_rollouts(config, workers))

    if config.backend == "compiled":
        raise UsageError("Games have no compiled back end. Leave backend at auto.")
    opponent = opponent_of(config.env, trained_opponent)
    spec = policy_spec(config, GameEnv(opponent), with_value=not issubclass(method, Strategy))
    if not issubclass(method, Strategy):
        return _self_play(config, workers, initial, spec, opponent)
    rollouts = GymnasiumRollouts(GameEnvMaker(opponent), spec, workers)
    rollouts.name = "openspiel"
    return _evolution(config, workers, initial, spec, rollouts, rollouts)


def compiled_rollouts(
    config: Config, env: gym.Env[Any, Any], spec: PolicySpec, workers: int, real_starts: bool = False
) -> Rollouts:
    try:
        return CompiledRollouts(env, spec, workers, config.rollout.precision, real_starts)
    except Unsupported as reason:
        raise UsageError(f"The compiled back end cannot run this: {reason}. Use the gymnasium one.") from reason


def _gymnasium_rollouts(config: Config, workers: int) -> tuple[PolicySpec, Rollouts, Rollouts]:
    """With the back end for training, and the one for the final score."""
    environment = env_spec(config.env)
    with environment.probe() as env:
        spec = policy_spec(config, env)
        if not (env.spec and env.spec.max_episode_steps):
            cap = f"{DEFAULT_STEP_CAP:,}"
            _log.info("%s has no time limit, so episodes end at %s steps. env.max_steps sets one.", config.env.id, cap)
        if config.backend != "gymnasium":
            try:
                return spec, compiled_rollouts(config, env, spec, workers), Player(environment, spec)
            except UsageError as refusal:
                if config.backend == "compiled":
                    raise
                _log.info("Using the Gymnasium back end: %s.", refusal.__cause__)
    episodes = max(config.strategy.options.get("population") or workers, config.eval.episodes)
    rollouts = GymnasiumRollouts(environment, spec, min(workers, episodes))
    return spec, rollouts, rollouts


def _evolution(
    config: Config, workers: int, initial: Policy | None, spec: PolicySpec, rollouts: Rollouts, real: Rollouts
) -> Learner:
    strategy_class: Any = component_class("strategy", config.strategy)
    population, architecture = config.strategy.options.get("population", 1), spec.architecture
    vectors, bytes_per_episode = (
        strategy_class.vectors_needed(population),
        256 + 48 * architecture.inputs * spec.normalize,
    )
    size = "policy.hidden" if "hidden" in config.policy.options else "the policy"
    require_memory(
        {
            size + " or strategy.population" * (vectors >= population): 4 * vectors * architecture.size,
            "strategy.population or rollout.episodes": population * config.rollout.episodes * bytes_per_episode,
            "eval.episodes": config.eval.episodes * bytes_per_episode,
            "eval.score_episodes": config.eval.score_episodes * bytes_per_episode,
            f"workers or {size}": rollouts.memory_needed(),
        }
    )
    model = initial_model(config, spec, initial)
    optimizer = _optimizer(config, model)
    supplied = {"model": model, "seed": config.seed, "optimizer": optimizer}
    arguments = {name: value for name, value in supplied.items() if takes(config.strategy, name)}
    strategy = strategy_class(**arguments, **config.strategy.options)
    strategy.threads = workers
    normalizer = initial.normalizer if initial else Normalizer.empty(architecture.inputs)
    return EvolutionLearner(strategy, optimizer, spec, normalizer, rollouts, real, _settings(config))


def _self_play(config: Config, workers: int, initial: Policy | None, spec: PolicySpec, opponent: GamePlayer) -> Learner:
    if spec.normalize:
        raise UsageError("Self-play does not normalise observations. Set policy.normalize=false.")
    options, architecture = config.strategy.options, spec.architecture
    example_bytes = 4 * architecture.inputs + 2 * architecture.outputs
    require_memory(
        {
            "strategy.replay_size": 5 * options["replay_size"] * example_bytes,  # with the best's, while saved
            "strategy.games": 3 * options["games"] * min(opponent.game.max_game_length(), 500) * example_bytes,
            "workers or strategy.cache_size": workers * (WORKER_BYTES + options["cache_size"] * example_bytes),
            "the policy": 4 * architecture.size * (32 + 8 * workers),
        }
    )
    model = initial_model(config, spec, initial)
    run = (spec, opponent, workers, _settings(config))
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
