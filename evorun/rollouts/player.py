"""Plays episodes in a real Gymnasium environment, in this process."""

from typing import Any

import gymnasium as gym
import numpy as np

from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import Policy, PolicySpec
from evorun.populations import Population
from evorun.populations.noise import CHUNK_FLOATS, load_noise_kernel
from evorun.rollouts.environments import EnvMaker, guarded, seed_global_generators, step_limit
from evorun.rollouts.interface import Episodes, Seeds


class Player:
    """What each worker runs. It is a back end by itself too, for too few episodes to start workers for."""

    name = "gymnasium"

    def __init__(self, env_maker: EnvMaker, policy_spec: PolicySpec) -> None:
        self._env_maker, self._policy_spec = env_maker, policy_spec
        self._policy: Policy | None = None  # kept, because building a torch module can take longer than an episode
        env = env_maker.make()
        self._env, self._reuse, self._step_limit = guarded(env), env_maker.is_reusable(env), step_limit(env)

    def start(self) -> None:
        load_noise_kernel()

    def memory_needed(self) -> int:
        return 32 * self._policy_spec.architecture.size

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        size = self._policy_spec.architecture.size
        if self._policy is None:
            self._policy = Policy(self._policy_spec, np.zeros(size, np.float32), normalizer)
        policy = self._policy
        policy.normalizer = normalizer
        chunk, played = max(2, CHUNK_FLOATS // size), []
        for start in range(0, len(population), chunk):
            part = population.part(start, start + chunk)
            for parameters, offsets in zip(part.rows(), seeds.offsets(part).tolist(), strict=True):
                policy.load(parameters)
                played += [self._episode(policy, seeds.first + offset) for offset in offsets]
        return Episodes(*map(np.array, zip(*played, strict=True)))

    def close(self) -> None:
        self._env.close()

    def _clean_env(self, seed: int) -> gym.Env[Any, Any]:
        seed_global_generators(seed)
        if not self._reuse:
            self._env.close()
            self._env = guarded(self._env_maker.make())
        return self._env

    def _episode(self, policy: Policy, seed: int) -> tuple[float, int, float, Any]:
        env, shift, normalize = self._clean_env(seed), policy.normalizer.shift, policy.spec.normalize
        observation, info = env.reset(seed=seed)
        policy.reset()
        total, length, survival_bonus = 0.0, 0, 0.0
        seen: list[Any] = []
        sums, most_seen = np.zeros(2 * len(shift) * normalize), max(1, CHUNK_FLOATS // len(shift))
        ended, masked = False, getattr(env, "lists_legal_actions", False)
        while not ended:
            centred = policy.encode(observation) - shift
            if normalize:
                if len(seen) == most_seen:  # a long episode of images would not fit in memory
                    sums, seen = sums + _sums(seen), []
                seen.append(centred)
            action = policy.act_on_centred(centred, info["legal_actions"] if masked else None)
            observation, reward, terminated, truncated, info = env.step(action)
            total += np.asarray(reward).item() if isinstance(reward, np.ndarray) else float(reward)
            survival_bonus += info.get("reward_survive", 0.0)
            length += 1
            ended = terminated or truncated or length >= self._step_limit
        return total, length, survival_bonus, sums + _sums(seen) if seen else sums


def _sums(centred: list[Any]) -> Any:
    table = np.array(centred)
    with np.errstate(invalid="ignore"):
        return np.append(table.sum(axis=0, dtype=float), np.einsum("ij,ij->j", table, table, dtype=float))
