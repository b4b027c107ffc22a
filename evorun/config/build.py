"""Objects from a configuration. Whatever cannot work is refused here, before a folder is made."""

import logging
from typing import Any

import gymnasium as gym
import torch

from evorun.config.checks import component_class
from evorun.config.schema import Config, Env
from evorun.kernels.task import Unsupported
from evorun.learners.evolution import EvolutionLearner, Settings
from evorun.learners.interface import Learner
from evorun.optim.schedules import Schedule
from evorun.policies import spaces
from evorun.policies.architecture import Architecture
from evorun.policies.layout import Layout
from evorun.policies.mlp import MLP
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import Policy, PolicySpec
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.environments import DEFAULT_STEP_CAP, EnvSpec
from evorun.rollouts.gymnasium import GymnasiumRollouts
from evorun.rollouts.interface import Rollouts
from evorun.rollouts.player import Player
from evorun.support.errors import UsageError
from evorun.support.keys import derive_key
from evorun.support.memory import available_bytes

_log = logging.getLogger(__name__)


def env_spec(env: Env) -> EnvSpec:
    return EnvSpec(**env.model_dump(exclude={"name"}))


def build_learner(config: Config, workers: int, initial: Policy | None = None) -> Learner:
    # torch's results can depend on its thread count, and its threads would compete with the kernels'.
    torch.set_num_threads(1)
    environment = env_spec(config.env)
    with environment.probe() as env:
        spec = policy_spec(config, env)
        rollouts = _training_rollouts(config, env, spec, workers)
        if not (env.spec and env.spec.max_episode_steps):
            _log.info(
                "%s has no time limit, so episodes end at %s steps. Set env.max_steps to change that.",
                config.env.id,
                f"{DEFAULT_STEP_CAP:,}",
            )
    strategy_class: Any = component_class("strategy", config.strategy)
    _check_memory(config, spec, strategy_class, rollouts)

    model = MLP(spec.architecture, derive_key(config.seed, "initial weights"))
    normalizer = Normalizer.empty(spec.architecture.inputs)
    if initial:
        _check_fits(initial.spec, spec, config)
        Layout(model).write(torch.from_numpy(initial.parameters))
        normalizer = initial.normalizer

    optimizer, arguments = None, {"model": model, "seed": config.seed}
    if config.optimizer:
        optimizer = component_class("optimizer", config.optimizer)(model.parameters(), **config.optimizer.options)
        arguments["optimizer"] = optimizer
    else:
        _log.info("strategy=%s uses no optimizer, so optimizer settings have no effect.", config.strategy.name)
    strategy = strategy_class(**arguments, **config.strategy.options)
    strategy.threads = workers

    settings = Settings(
        seed=config.seed,
        training_episodes=config.rollout.episodes,
        validation_episodes=config.eval.episodes,
        score_episodes=config.eval.score_episodes,
        survival_weight=config.rollout.survival_weight,
        lr_schedule=Schedule(**config.schedule.lr.model_dump()),
        sigma_schedule=Schedule(**config.schedule.sigma.model_dump()),
    )
    real_rollouts = rollouts if isinstance(rollouts, GymnasiumRollouts) else Player(environment, spec)
    return EvolutionLearner(strategy, optimizer, spec, normalizer, rollouts, real_rollouts, settings)


def policy_spec(config: Config, env: gym.Env[Any, Any]) -> PolicySpec:
    for space in (env.observation_space, env.action_space):
        spaces.describe(space)  # refuses the unsupported kinds
    architecture = Architecture(
        inputs=gym.spaces.flatdim(env.observation_space),
        hidden=tuple(config.policy.hidden),
        outputs=spaces.action_decoder(env.action_space).size,
        activation=config.policy.activation,
        layer_norm=config.policy.layer_norm,
    )
    return PolicySpec(env.observation_space, env.action_space, architecture, config.policy.normalize)


def compiled_rollouts(
    config: Config, env: gym.Env[Any, Any], spec: PolicySpec, workers: int, real_starts: bool = False
) -> Rollouts:
    try:
        return CompiledRollouts(env, spec, workers, config.rollout.precision, real_starts)
    except Unsupported as reason:
        raise UsageError(f"The compiled back end cannot run this: {reason}. Use the gymnasium one.") from reason


def _training_rollouts(config: Config, env: gym.Env[Any, Any], spec: PolicySpec, workers: int) -> Rollouts:
    if config.backend != "gymnasium":
        try:
            return compiled_rollouts(config, env, spec, workers)
        except UsageError as refusal:
            if config.backend == "compiled":
                raise
            _log.info("Using the Gymnasium back end: %s.", refusal.__cause__)
    episodes = max(config.strategy.options.get("population", workers), config.eval.episodes)
    return GymnasiumRollouts(env_spec(config.env), spec, min(workers, episodes))


def _check_memory(config: Config, spec: PolicySpec, strategy_class: Any, rollouts: Rollouts) -> None:
    population, architecture = config.strategy.options.get("population", 1), spec.architecture
    vectors = strategy_class.vectors_needed(population)
    bytes_per_episode = 256 + 48 * architecture.inputs * spec.normalize
    needs = {
        "policy.hidden" + " or strategy.population" * (vectors >= population): 4 * vectors * architecture.size,
        "strategy.population or rollout.episodes": population * config.rollout.episodes * bytes_per_episode,
        "eval.episodes or eval.score_episodes": (config.eval.episodes + config.eval.score_episodes) * bytes_per_episode,
        "workers or policy.hidden": rollouts.memory_needed(),
    }
    total, available = sum(needs.values()), available_bytes()
    if total > available:
        raise UsageError(
            f"This run needs about {total / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is available. "
            f"Shrink {max(needs, key=needs.__getitem__)}."
        )


def _check_fits(source: PolicySpec, target: PolicySpec, config: Config) -> None:
    old = {**source.architecture._asdict(), "normalize": source.normalize}
    new = {**target.architecture._asdict(), "normalize": target.normalize}
    if (old["inputs"], old["outputs"]) != (new["inputs"], new["outputs"]):
        raise UsageError(
            f"init_from: that policy has {old['inputs']} inputs and {old['outputs']} outputs, but "
            f"{config.env.id} needs {new['inputs']} and {new['outputs']}. Choose the environment that it was for."
        )
    old["hidden"], new["hidden"] = list(old["hidden"]), list(new["hidden"])
    if fixes := [f"policy.{key}={old[key]}".replace(" ", "").lower() for key in old if old[key] != new[key]]:
        raise UsageError(f"init_from: that run has another policy. To match it, add {' '.join(fixes)}")
