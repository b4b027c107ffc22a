"""Which seeds episodes get, and making an environment's randomness follow from its seed."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import gymnasium as gym
from gymnasium.utils import seeding

from evorun.compute.generators import seed_global_generators
from evorun.support.keys import derive_key

Made = TypeVar("Made")
# Each purpose has the seeds from its number to twice that, and starts within the first half of them. All are
# below 2³¹, which many simulators need, and the lowest are left to `evorun eval`.
_LOWEST_SEED = {"validation": 2**28, "score": 2**29, "training": 2**30}


def first_seed(backend: str, seed: int, purpose: str, *indices: int) -> int:
    """Of consecutive episodes. evorun's own simulators take the whole key."""
    key, lowest = derive_key(seed, purpose, *indices), _LOWEST_SEED[purpose]
    return lowest + key % (lowest // 2) if backend in ("gymnasium", "vector") else key


def made_with_seed(make: Callable[[], Made], seed: int) -> Made:
    """A constructor may draw from `np_random` or a space, which Gymnasium would seed from the system's entropy."""
    seed_global_generators(seed)
    generator, keys = seeding.np_random, (derive_key(seed, "made", number) for number in itertools.count())
    seeding.np_random = lambda seed=None: generator(next(keys) if seed is None else seed)
    try:
        return make()
    finally:
        seeding.np_random = generator


def seed_own_generators(env: gym.Env[Any, Any], seed: int) -> None:
    """Those that `reset` leaves alone: every space's, and `np_random` if `super().reset` is forgotten."""
    if env.unwrapped._np_random is None:
        gym.Env.reset(env.unwrapped, seed=seed)
    held = (value for layer in layers(env) for value in (*attributes(layer).values(), *_spaces(layer)))
    for number, space in enumerate({id(value): value for value in held if isinstance(value, gym.Space)}.values()):
        space.seed(derive_key(seed, "space", number) % 2**31)  # with the same seed, all would draw the same numbers


def layers(env: gym.Env[Any, Any]) -> Iterator[gym.Env[Any, Any]]:
    """The wrappers from the outermost in, and then the environment itself."""
    yield env
    if isinstance(env, gym.Wrapper):
        yield from layers(env.env)


def attributes(layer: gym.Env[Any, Any]) -> dict[str, Any]:
    return {**vars(type(layer)), **vars(layer)}


def _spaces(layer: gym.Env[Any, Any]) -> tuple[Any, Any]:
    return getattr(layer, "observation_space", None), getattr(layer, "action_space", None)
