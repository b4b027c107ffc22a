"""Whether a run on an environment would mean what it says."""

import dataclasses
import inspect
import logging
from typing import Any

import gymnasium as gym
import numpy as np

from evorun.config.schema import Config
from evorun.environments.inspection import Traits, inspect_env, stock_traits
from evorun.environments.making import DEFAULT_STEP_CAP, EnvSpec, own_step_limit
from evorun.environments.rewards import BONUS_KEYS
from evorun.environments.seeding import layers
from evorun.environments.variation import Variation
from evorun.networks.kinds import LSTM, MLP
from evorun.support.errors import RunError, Unsupported, UsageError
from evorun.tasks import has_compiled_vector

_log = logging.getLogger(__name__)


def checked_traits(config: Config, environment: EnvSpec, closed: gym.Env[Any, Any]) -> Traits:
    """`closed` is an instance that shows the wrappers and the limit."""
    if environment.is_stock and not config.env.reuse:
        with environment.make() as env:
            traits = stock_traits(env)
    else:
        traits = inspect_env(environment)
    refuse_misleading(config, closed, traits)
    _point_out_surprises(config, closed, traits)
    return traits


def require_like_single_form(config: Config, vector: EnvSpec, closed: gym.Env[Any, Any], single: Traits) -> None:
    if not vector.registration.entry_point or has_compiled_vector(vector.registration):
        return
    try:
        traits = checked_traits(config, vector, closed)
    except (UsageError, RunError) as error:
        raise Unsupported(f"its vector form fails the check ({str(error).splitlines()[-1].rstrip('.')})") from error
    if traits.masks_actions != single.masks_actions:
        raise Unsupported("only one of its single and vector forms masks actions")


def refuse_running_statistics(env: gym.Env[Any, Any]) -> None:
    for layer in layers(env):
        if isinstance(layer, gym.wrappers.NormalizeObservation | gym.wrappers.NormalizeReward):
            raise UsageError(
                f"Remove {type(layer).__name__}: its statistics would start anew in each episode, and are not saved. "
                "policy.normalize=true normalises observations, and strategies need no scaled rewards."
            )


def refuse_misleading(config: Config, env: gym.Env[Any, Any], traits: Traits) -> None:
    refuse_running_statistics(env)
    if config.rollout.survival_weight != 1 and not traits.reports_survival_bonus:
        raise UsageError(
            f"rollout.survival_weight would do nothing: {config.env.id} reports no survival bonus. "
            f'Set it to 1, or have step return the bonus as info["{BONUS_KEYS[0]}"].'
        )
    if config.env.reuse and traits.carries_state:
        raise UsageError(
            f"{config.env.id} carries state across reset, so with env.reuse=true an episode would depend on those "
            "before it. Leave that out, or make reset pick everything, such as the day of its data, from the seed."
        )


def _point_out_surprises(config: Config, env: gym.Env[Any, Any], traits: Traits) -> None:
    name = config.env.id
    if not own_step_limit(env):
        _log.info(
            "%s has no time limit, so episodes end at %s steps. env.max_steps sets one.", name, f"{DEFAULT_STEP_CAP:,}"
        )
    if traits.unseeded:
        _log.warning(
            "%s has randomness that cannot be seeded: with one seed, two episodes differ in %s. "
            "This run will not repeat exactly. Draw from self.np_random, and keep no state outside the instance.",
            name,
            traits.unseeded,
        )
    elif traits.carries_state:
        _log.warning(
            "%s carries state across reset, but each episode gets a new environment and so sees only its first state. "
            "If reset moves on to the next day or level, pick that from the seed instead, with self.np_random.",
            name,
        )


def refuse_impossible_variation(environment: EnvSpec, closed: gym.Env[Any, Any]) -> None:
    """Each range's ends must make an environment, with the same spaces."""
    variation, spaces = environment.variation, (closed.observation_space, closed.action_space)
    for kind, deviation, space in zip(variation.noise._fields, variation.noise, spaces, strict=True):
        if deviation and not (isinstance(space, gym.spaces.Box) and space.dtype.kind == "f"):
            raise UsageError(f"env.{kind}_noise needs a Box of floats, but {environment.id} has {space}. Set it to 0.")
    keywords = getattr(closed, "keywords", {}) if variation else {}
    for name, *ends in variation.ranges:
        if name not in keywords and name != "gravity_scale" and ends[0] <= 0:
            raise UsageError(f"env.vary.{name} must stay above 0, as in [0.8,1.2].")
        declared = inspect.signature(type(closed.unwrapped)).parameters.get(name)
        if declared and (
            declared.annotation in (int, "int") or isinstance(declared.default, bool | str | tuple | list)
        ):
            raise UsageError(
                f"env.vary draws floats, but the keyword is declared as {declared}. Sweep over it instead."
            )
        for value in ends if name in keywords else ():
            at_end = environment.kwargs | keywords | {name: value}
            with dataclasses.replace(environment, kwargs=at_end, variation=Variation()).probe() as env:
                if (env.observation_space, env.action_space) != spaces:
                    raise UsageError(
                        f"env.vary.{name} changes the spaces of {environment.id}, so one policy cannot serve."
                    )


def point_out_pixels(config: Config, space: gym.Space[Any]) -> None:
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        parts = space.spaces.values() if isinstance(space, gym.spaces.Dict) else space.spaces
        space = max(parts, key=gym.spaces.flatdim)
    if not isinstance(space, gym.spaces.Box) or config.policy.target not in (MLP, LSTM) or config.policy.reads:
        return
    sides, is_bytes = sorted(space.shape)[-2:], space.dtype == np.uint8
    if len(sides) == 2 and sides[0] >= (8 if is_bytes else 32):
        _log.warning(
            "policy=%s is fed pixels, an image of shape %s, and is unlikely to learn from so many inputs. Use "
            "policy=conv, shrink the image with env.wrappers, or give the policy the state instead.",
            *(config.policy.name, list(space.shape)),
        )
