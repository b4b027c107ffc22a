"""`env.vary` and `env`'s noise: what an episode draws from its seed, and the wrapper that applies it in Gymnasium."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from evorun.compute.arrays import Array, cast, library_of
from evorun.environments.seeding import made_with_seed, seed_own_generators
from evorun.physics.scales import SCALES, Scales, scale_model
from evorun.populations.noise import random_rows
from evorun.support.keys import derive_key
from evorun.tasks.draws import ACTION_NOISE, KEY_RANGE, NOISE_SLOTS, OBSERVATION_NOISE, StepNoise
from evorun.tasks.task import Noise


class Variation(NamedTuple):
    ranges: tuple[tuple[str, float, float], ...] = ()  # a name, and its least and greatest value
    noise: Noise = Noise()

    def __bool__(self) -> bool:
        return bool(self.ranges or any(self.noise))

    @property
    def names(self) -> list[str]:
        return [name for name, *_ in self.ranges]

    def draw(self, seeds: Array) -> Array:
        """A row for each seed: a value for each name, whatever the other names, and then any slots for noise."""
        columns = [low + (high - low) * _uniform(f"vary {name}", seeds, 1) for name, low, high in self.ranges]
        if any(self.noise):
            keys = _uniform("noise", seeds, NOISE_SLOTS - 1) * KEY_RANGE
            columns += [keys, 0 * keys[:, :1]]
        return library_of(seeds).hstack(columns)


def _uniform(purpose: str, seeds: Array, count: int) -> Array:
    return cast(random_rows(derive_key(0, purpose), seeds, count, gaussian=False), "float64")


def variation_of(env: gym.Env[Any, Any]) -> Variation:
    return env.variation if isinstance(env, Varied) else Variation()


class Varied(gym.Wrapper[Any, Any, Any, Any]):
    """Outside all other wrappers. Where keywords vary, each `reset` makes the environment anew with its own."""

    def __init__(self, make: Callable[..., gym.Env[Any, Any]], variation: Variation, is_mujoco: bool) -> None:
        self.variation, self._make = variation, make
        self._scales = [name for name in variation.names if is_mujoco and name in SCALES]
        self.keywords = {name: (low + high) / 2 for name, low, high in variation.ranges if name not in self._scales}
        super().__init__(make(**self.keywords))
        self._unscaled: Any = None

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        episode = int(self.np_random.integers(2**31)) if seed is None else seed
        row = self.variation.draw(np.array([episode]))[0]
        values = dict(zip(self.variation.names, row.tolist(), strict=False))
        if self.keywords:
            self.env.close()
            self.keywords, self._unscaled = {name: values[name] for name in self.keywords}, None
            self.env = made_with_seed(lambda: self._make(**self.keywords), episode)
            seed_own_generators(self.env, episode)
        if self._scales:
            model = self.unwrapped.model  # type: ignore[attr-defined]
            self._unscaled = self._unscaled or copy.copy(model)
            scale_model(model, self._unscaled, Scales(*(values.get(name, 1.0) for name in SCALES)))
        if any(self.variation.noise):
            self._blur, self._shake = (
                StepNoise(kind, row[-NOISE_SLOTS:-1]) for kind in (OBSERVATION_NOISE, ACTION_NOISE)
            )
        self._steps, (observation, info) = 0, self.env.reset(seed=episode, options=options)
        return self._blurred(observation), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if deviation := self.variation.noise.action:
            space: Any = self.action_space
            action = self._noisy(action, deviation, self._shake).clip(space.low, space.high).astype(space.dtype)
        observation, *rest = self.env.step(action)
        self._steps += 1
        return self._blurred(observation), *rest  # type: ignore[return-value]

    def _blurred(self, observation: Any) -> Any:
        if not (deviation := self.variation.noise.observation):
            return observation
        return self._noisy(observation, deviation, self._blur).astype(self.observation_space.dtype)

    def _noisy(self, values: Any, deviation: float, noise: StepNoise) -> Any:
        values = np.asarray(values)
        return values + deviation * noise.row(self._steps, values.size).reshape(values.shape)
