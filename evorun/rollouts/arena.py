"""One real Gymnasium environment, whose episodes wait for a network that may be anywhere."""

from collections.abc import Generator
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np

from evorun.policies.policy import PolicySpec
from evorun.policies.spaces import Vector, action_decoder, observation_encoder
from evorun.populations.noise import CHUNK_FLOATS
from evorun.rollouts.environments import EnvMaker, guarded, seed_global_generators, step_limit
from evorun.rollouts.interface import Episodes

Record: TypeAlias = tuple[float, int, float, Any]  # one entry of `Episodes`
Episode: TypeAlias = Generator[Vector, Vector, Record]


class Arena:
    def __init__(self, env_maker: EnvMaker, spec: PolicySpec) -> None:
        self._env_maker, self._normalize = env_maker, spec.normalize
        self._encode, self._decoder = observation_encoder(spec.observation_space), action_decoder(spec.action_space)
        env = env_maker.make()
        self._env, self._reuse, self._step_limit = guarded(env), env_maker.is_reusable(env), step_limit(env)

    def episode(self, seed: int, shift: Vector) -> Episode:
        """Yields each flat observation less `shift`, and is sent the network's outputs for it."""
        env, encode, choose, normalize = self._clean_env(seed), self._encode, self._decoder.choose, self._normalize
        observation, info = env.reset(seed=seed)
        total, length, survival_bonus = 0.0, 0, 0.0
        seen: list[Any] = []
        sums, most_seen = np.zeros(2 * len(shift) * normalize), max(1, CHUNK_FLOATS // len(shift))
        ended, masked = False, getattr(env, "lists_legal_actions", False)
        while not ended:
            centred = encode(observation) - shift
            if normalize:
                if len(seen) == most_seen:  # a long episode of images would not fit in memory
                    sums, seen = sums + _sums(seen), []
                seen.append(centred)
            action = choose((yield centred), info["legal_actions"] if masked else None)
            observation, reward, terminated, truncated, info = env.step(action)
            total += np.asarray(reward).item() if isinstance(reward, np.ndarray) else float(reward)
            survival_bonus += info.get("reward_survive", 0.0)
            length += 1
            ended = terminated or truncated or length >= self._step_limit
        return total, length, survival_bonus, sums + _sums(seen) if seen else sums

    def _clean_env(self, seed: int) -> gym.Env[Any, Any]:
        seed_global_generators(seed)
        if not self._reuse:
            self._env.close()
            self._env = guarded(self._env_maker.make())
        return self._env

    def close(self) -> None:
        self._env.close()


def episodes_of(records: list[Record]) -> Episodes:
    return Episodes(*map(np.array, zip(*records, strict=True)))


def _sums(centred: list[Any]) -> Any:
    table = np.array(centred)
    with np.errstate(invalid="ignore"):
        return np.append(table.sum(axis=0, dtype=float), np.einsum("ij,ij->j", table, table, dtype=float))
