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
from evorun.policies.normalizer import made_finite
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

    def episode(self, seed: int, shift: Vector, max_steps: int) -> Episode:
        """Yields each flat observation less `shift`, and is sent the network's outputs for it."""
        env, encode, choose, normalize = self._clean_env(seed), self._encode, self._choose, self._normalize
        observation, info = env.reset(seed=seed)
        total, length, survival_bonus, non_finite, masked = 0.0, 0, 0.0, 0, False
        seen: list[Any] = []
        moments, most_seen = np.zeros((3, len(shift) * normalize)), max(1, CHUNK_FLOATS // len(shift))
        ended, read_bonus, max_steps = False, survival_bonus_reader(env), min(max_steps, self._step_limit)
        while not ended:
            centred = encode(observation) - shift
            if normalize:
                if len(seen) == most_seen:  # a long episode of images would not fit in memory
                    moments, seen = moments + _moments(seen), []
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
        counts, *sums = moments + _moments(seen) if seen else moments
        with np.errstate(invalid="ignore", divide="ignore"):  # an input's finite values stand in for its others
            return total, length, [survival_bonus], (np.array(sums) * (length / counts)).ravel(), non_finite, masked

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


def _moments(centred: list[Any]) -> Any:
    """For each input: how many of its values are finite, their sum, and that of their squares."""
    table = np.array(centred)
    finite = np.isfinite(table)
    table[~finite] = 0
    return np.array(
        [finite.sum(axis=0), table.sum(axis=0, dtype=float), np.einsum("ij,ij->j", table, table, dtype=float)]
    )
