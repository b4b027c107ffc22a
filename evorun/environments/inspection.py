"""The one check of an environment before training: three episodes with the same seed."""

import contextlib
import inspect
import math
import random
import sys
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from evorun.compute.generators import seed_global_generators
from evorun.compute.workers import WorkerPool
from evorun.environments.contract import require_form, require_observation
from evorun.environments.making import EnvSpec, step_limit
from evorun.environments.rewards import reward_of, survival_bonus_reader
from evorun.environments.seeding import attributes, layers, made_with_seed, seed_own_generators
from evorun.policies.actions import action_chooser
from evorun.policies.masks import MASK_KEY
from evorun.policies.spaces import observation_encoder
from evorun.support.errors import UsageError

_SEED = 1
_LEAST_STEPS, _MOST_STEPS, _SECONDS = 10, 1000, 0.1  # of an episode: between the two counts, the clock ends it
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class Traits(NamedTuple):
    masks_actions: bool
    reports_survival_bonus: bool
    unseeded: str | None = None  # what differed between two new environments, in words
    carries_state: bool = False  # across `reset`


@dataclass
class _Trace:
    observations: list[Any] = field(default_factory=list)  # that a policy sees, so not the one after the end
    rewards: list[float] = field(default_factory=list)
    ended: bool = False
    masks_actions: bool = False
    reports_survival_bonus: bool = False

    def difference_from(self, other: "_Trace") -> str | None:
        for step, (ours, theirs) in enumerate(zip(self.observations, other.observations, strict=False)):
            if not np.array_equal(ours, theirs, equal_nan=True):
                return f"the observation after step {step}" if step else "the observation from reset"
            if not np.array_equal(self.rewards[step], other.rewards[step], equal_nan=True):
                return f"the reward of step {step + 1}"
        return None if (len(self.rewards), self.ended) == (len(other.rewards), other.ended) else "their length"


def stock_traits(env: gym.Env[Any, Any]) -> Traits:
    """Of one of Gymnasium's own environments, which needs no more checking."""
    trace = _play(env, most_steps=1, is_stock=True)
    return Traits(trace.masks_actions, trace.reports_survival_bonus)


def inspect_env(env_spec: EnvSpec) -> Traits:
    """Refuses what training would get wrong. It runs in a worker, since the environment may crash."""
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
        try:
            self.env_spec.registration  # noqa: B018 (it is looked up)
        except gym.error.UnregisteredEnv:
            raise UsageError(
                "only this process has registered it, so workers and later commands cannot find it. "
                "Register it in a module, such as my_envs.py, and write env.id=my_envs:ID."
            ) from None
        with made_with_seed(self.env_spec.make, _SEED) as env:
            first = _play(env, min(_MOST_STEPS, step_limit(env)), _SECONDS)
        if not had_torch and "torch" in sys.modules:  # imported in mid-episode, too late to be seeded
            return self._traits()
        if first.ended and not np.isfinite(first.observations).any():
            raise UsageError("every number in its observations is NaN or infinite, so a policy would see nothing.")
        with made_with_seed(self.env_spec.make, _SEED) as env:
            anew, again, suspects = _play(env, len(first.rewards)), _play(env, len(first.rewards)), _suspects(env)
        traits = Traits(first.masks_actions, first.reports_survival_bonus)
        if difference := first.difference_from(anew):
            return traits._replace(unseeded=difference + suspects)
        return traits._replace(carries_state=first.difference_from(again) is not None)


def _play(env: gym.Env[Any, Any], most_steps: int, seconds: float = math.inf, is_stock: bool = False) -> _Trace:
    encode, choose = observation_encoder(env.observation_space), action_chooser(env.action_space)
    generator, read_bonus, trace = np.random.default_rng(0), survival_bonus_reader(env), _Trace()
    if not is_stock:
        seed_global_generators(_SEED)
        seed_own_generators(env, _SEED)
    observation, info = _checked(env, "reset", seed=_SEED)
    deadline = time.monotonic() + seconds
    for step in range(most_steps):
        require_observation("step" if step else "reset", env.observation_space, observation)
        trace.observations.append(encode(observation).copy())
        mask = (info or {}).get(MASK_KEY)
        action = choose(generator.uniform(-0.5, 0.5, gym.spaces.flatdim(env.action_space)).astype(np.float32), mask)
        observation, reward, terminated, truncated, info = _checked(env, "step", action)
        trace.rewards.append(reward_of(reward))
        trace.masks_actions |= mask is not None
        trace.reports_survival_bonus |= read_bonus(info or {}) is not None
        trace.ended = bool(terminated or truncated)
        if trace.ended or (step >= _LEAST_STEPS and time.monotonic() > deadline):
            break
    return trace


def _checked(env: gym.Env[Any, Any], method: str, *arguments: Any, **keywords: Any) -> Any:
    try:
        result = getattr(env, method)(*arguments, **keywords)
    except (TypeError, ValueError):
        _require_todays_api(env.unwrapped)
        raise
    require_form(method, result)
    return result


def _require_todays_api(inner: gym.Env[Any, Any]) -> None:
    """A wrapper fails on a malformed result before we see it, so the environment itself is asked."""
    try:
        inspect.signature(inner.reset).bind(seed=_SEED, options=None)
    except TypeError:
        raise UsageError("its reset must be defined as reset(self, *, seed=None, options=None).") from None
    results: dict[str, Any] = {}
    with contextlib.suppress(Exception):  # the first error is the one to show
        results["reset"] = inner.reset(seed=_SEED)
        results["step"] = inner.step(inner.action_space.sample())
    for method, result in results.items():
        require_form(method, result)


def _suspects(env: gym.Env[Any, Any]) -> str:
    held = {name: value for layer in layers(env) for name, value in attributes(layer).items() if name != "_np_random"}
    held |= vars(sys.modules[type(env.unwrapped).__module__])
    names = [name for name, value in held.items() if isinstance(value, _GENERATORS)]
    return f", perhaps through its generator {' or '.join(names)}" if names else ""
