"""The one check of an environment before training: a few steps of three episodes with the same seed."""

import contextlib
import random
import sys
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from evorun.policies.masks import MASK_KEY
from evorun.policies.spaces import action_decoder, observation_encoder
from evorun.rollouts.arena import reward_of, survival_bonus_reader
from evorun.rollouts.contract import require_form, require_observation
from evorun.rollouts.environments import EnvSpec
from evorun.rollouts.seeding import attributes, layers, seed_global_generators, seed_own_generators
from evorun.support.errors import UsageError
from evorun.support.workers import WorkerPool

_STEPS, _SEED = 12, 1
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class Traits(NamedTuple):
    masks_actions: bool
    reports_survival_bonus: bool
    unseeded: str | None = None  # what differed between two new environments, in words
    carries_state: bool = False  # across `reset`


class _Trace(NamedTuple):
    observations: list[Any]
    outcomes: list[Any]
    masks_actions: bool
    reports_survival_bonus: bool

    def difference_from(self, other: "_Trace") -> str | None:
        for step, (ours, theirs) in enumerate(zip(self.observations, other.observations, strict=False)):
            if not np.array_equal(ours, theirs, equal_nan=True):
                return f"the observation after step {step}" if step else "the observation from reset"
            if not np.array_equal(self.outcomes[step], other.outcomes[step], equal_nan=True):
                return f"the reward or the end in step {step}"
        return None


def inspect_env(env_spec: EnvSpec, env: gym.Env[Any, Any]) -> Traits:
    """Refuses what training would get wrong. Code that is not Gymnasium's runs in a worker, since it may crash."""
    if env_spec.is_stock(env) and not env_spec.reuse:
        trace = _play(env, steps=1)
        return Traits(trace.masks_actions, trace.reports_survival_bonus)
    with contextlib.closing(WorkerPool(1, _Inspector, env_spec)) as pool:
        (result,) = pool.map("inspect", [()])
    if isinstance(result, str):
        raise UsageError(f"Cannot use {env_spec.id}: {result}")
    return Traits(*result)


class _Inspector(NamedTuple):
    env_spec: EnvSpec

    def inspect(self) -> Traits | str:
        try:
            return self._traits()
        except UsageError as refusal:
            return str(refusal)

    def _traits(self) -> Traits:
        had_torch = "torch" in sys.modules
        with self._new_env() as env:
            first = _play(env)
        if not had_torch and "torch" in sys.modules:  # imported in mid-episode, too late to be seeded
            return self._traits()
        if np.isnan(first.observations).all():
            raise UsageError("every number in its observations is NaN, so a policy would see nothing.")
        with self._new_env() as env:
            anew, again, suspects = _play(env), _play(env), _suspects(env)
        traits = Traits(first.masks_actions, first.reports_survival_bonus)
        if difference := first.difference_from(anew):
            return traits._replace(unseeded=difference + suspects)
        return traits._replace(carries_state=first.difference_from(again) is not None)

    def _new_env(self) -> gym.Env[Any, Any]:
        seed_global_generators(_SEED)
        return self.env_spec.make()


def _play(env: gym.Env[Any, Any], steps: int = _STEPS) -> _Trace:
    encode, decoder = observation_encoder(env.observation_space), action_decoder(env.action_space)
    generator, read_bonus = np.random.default_rng(0), survival_bonus_reader(env)
    seed_global_generators(_SEED)
    seed_own_generators(env, _SEED)
    observation, info = _checked(env, "reset", seed=_SEED)
    observations, outcomes, masked, bonus = [encode(observation).copy()], [[0.0, 0.0]], False, False
    for _ in range(steps):
        mask = (info or {}).get(MASK_KEY)
        action = decoder.choose(generator.uniform(-0.5, 0.5, decoder.size).astype(np.float32), mask)
        observation, reward, terminated, truncated, info = _checked(env, "step", action)
        observations.append(encode(observation).copy())
        outcomes.append([reward_of(reward), bool(terminated or truncated)])
        masked, bonus = masked or mask is not None, bonus or read_bonus(info or {}) is not None
        if terminated or truncated:
            break
    return _Trace(observations, outcomes, masked, bonus)


def _checked(env: gym.Env[Any, Any], method: str, *arguments: Any, **keywords: Any) -> Any:
    """A wrapper fails on a malformed result before we see it, so the environment's own is noted on the way."""
    inner, own_results = env.unwrapped, []
    own_method = getattr(inner, method)

    def noting(*arguments: Any, **keywords: Any) -> Any:
        own_results.append(own_method(*arguments, **keywords))
        return own_results[-1]

    setattr(inner, method, noting)
    try:
        result = getattr(env, method)(*arguments, **keywords)
    except Exception:
        for own_result in own_results:
            require_form(method, own_result)
        raise
    finally:
        setattr(inner, method, own_method)
    require_form(method, result)
    require_observation(method, env.observation_space, result[0])
    return result


def _suspects(env: gym.Env[Any, Any]) -> str:
    held = {name: value for layer in layers(env) for name, value in attributes(layer).items() if name != "_np_random"}
    held |= vars(sys.modules[type(env.unwrapped).__module__])
    names = [name for name, value in held.items() if isinstance(value, _GENERATORS)]
    return f", perhaps through its generator {' or '.join(names)}" if names else ""
