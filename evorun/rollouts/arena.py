"""One real Gymnasium environment, whose episodes wait for a network that may be anywhere."""

from collections.abc import Generator
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np

from evorun.environments.making import EnvMaker, guarded, step_limit
from evorun.environments.rewards import reward_of, survival_bonus_reader
from evorun.environments.seeding import made_with_seed, seed_global_generators, seed_own_generators
from evorun.networks.base import Vector
from evorun.policies.actions import action_chooser
from evorun.policies.masks import MASK_KEY
from evorun.policies.normalizer import Normalizer, made_finite, standardized
from evorun.policies.policy import PolicySpec
from evorun.policies.spaces import observation_encoder
from evorun.populations.noise import CHUNK_FLOATS
from evorun.rollouts.interface import Episodes

Record: TypeAlias = tuple[float, int, list[float], Any, int, bool]  # one entry of `Episodes`
Episode: TypeAlias = Generator[Vector, Vector, Record]


class Arena:
    def __init__(self, env_maker: EnvMaker, spec: PolicySpec) -> None:
        self._env_maker, self._normalize, self._obeys_masks = env_maker, spec.normalize, spec.masked is not None
        self._encode, self._choose = (
            observation_encoder(spec.observation_space, spec.reads),
            action_chooser(spec.action_space),
        )
        env = made_with_seed(env_maker.make, 0)
        self._env, self._step_limit = guarded(env), step_limit(env)
        self._reuse, self._is_stock = env_maker.is_reusable(env), env_maker.is_stock(env)

    def episode(self, seed: int, normalizer: Normalizer, max_steps: int) -> Episode:
        """Yields each flat observation less the normalizer's shift, and is sent the network's outputs for it."""
        env, encode, choose, normalize = self._clean_env(seed), self._encode, self._choose, self._normalize
        observation, info = env.reset(seed=seed)
        total, length, survival_bonus, non_finite, masked = 0.0, 0, 0.0, 0, False
        seen: list[Any] = []
        shift, tally = normalizer.shift, _Tally(normalizer)
        most_seen = max(1, CHUNK_FLOATS // len(shift))
        ended, read_bonus, max_steps = False, survival_bonus_reader(env), min(max_steps, self._step_limit)
        while not ended:
            centred = encode(observation) - shift
            if normalize:
                if len(seen) == most_seen:  # a long episode of images would not fit in memory
                    tally.add(seen)
                    seen = []
                seen.append(centred)
            if odd := len(centred) - np.count_nonzero(np.isfinite(centred)):
                centred, non_finite = made_finite(centred), non_finite + int(odd)
            mask = info.get(MASK_KEY) if info and self._obeys_masks else None
            action, masked = choose((yield centred), mask), masked or mask is not None
            observation, reward, terminated, truncated, info = env.step(action)
            total += reward_of(reward)
            survival_bonus += read_bonus(info or {}) or 0.0
            length += 1
            ended = terminated or truncated or length >= max_steps
        sums = tally.add(seen).sums(length) if normalize else np.zeros(0)
        return total, length, [survival_bonus], sums, non_finite, masked

    def _clean_env(self, seed: int) -> gym.Env[Any, Any]:
        if self._reuse:
            seed_global_generators(seed)
        else:
            self._env.close()
            self._env = guarded(made_with_seed(self._env_maker.make, seed))
        if not self._is_stock:
            seed_own_generators(self._env, seed)
        return self._env

    def close(self) -> None:
        self._env.close()


def episodes_of(records: list[Record]) -> Episodes:
    return Episodes(*map(np.array, zip(*records, strict=True)))


class _Tally:
    """An episode's sums for the normalizer."""

    def __init__(self, normalizer: Normalizer) -> None:
        self._normalizer = normalizer
        self._moments: Any = 0  # for each input: the count of its finite values, their sum and that of their squares
        self._products: Any = 0

    def add(self, centred: list[Any]) -> "_Tally":
        table = np.array(centred)
        if self._normalizer.whitening:
            inputs = standardized(made_finite(table), self._normalizer.scale)
            self._products += np.einsum("ti,tj->ij", inputs, inputs, dtype=float)[np.tril_indices(table.shape[1])]
        finite = np.isfinite(table)
        table[~finite] = 0
        squares = np.einsum("ij,ij->j", table, table, dtype=float)
        self._moments += np.array([finite.sum(axis=0), table.sum(axis=0, dtype=float), squares])
        return self

    def sums(self, length: int) -> Any:
        with np.errstate(invalid="ignore", divide="ignore"):  # an input's finite values stand in for its others
            sums = (self._moments[1:] * (length / self._moments[0])).ravel()
        return np.append(sums, self._products) if self._normalizer.whitening else sums
