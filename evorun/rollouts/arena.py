"""One real Gymnasium environment, whose episodes wait for a policy that may be anywhere."""

import math
from collections.abc import Generator
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np

from evorun.compute.generators import seed_global_generators
from evorun.environments.making import EnvMaker, guarded, step_limit
from evorun.environments.measures import ACTIONS_KEPT, Measures, has_bounds, share_at_bounds
from evorun.environments.rewards import reward_of, survival_bonus_reader
from evorun.environments.seeding import made_with_seed, seed_own_generators
from evorun.policies.masks import MASK_KEY
from evorun.policies.policy import PolicySpec
from evorun.rollouts.interface import Episodes
from evorun.rollouts.tapes import Recorder


class Played(NamedTuple):
    total: float
    length: int
    survival_bonus: float
    masked: bool
    at_bounds: float
    measures: dict[str, float]
    tapes: Any  # an array with its one tape, if it was recorded


Episode: TypeAlias = Generator[tuple[Any, Any], Any, Played]
Record: TypeAlias = tuple[Played, Any, int]  # with the episode's sums, and its count of inputs that were not finite


class Arena:
    def __init__(self, env_maker: EnvMaker, spec: PolicySpec) -> None:
        self._env_maker, self._obeys_masks = env_maker, spec.masked is not None
        self._actions, self._actions_kept = spec.action_space, ACTIONS_KEPT * has_bounds(spec.action_space)
        self._is_stock = env_maker.is_stock
        env = self._made(0)
        self._env, self._step_limit = guarded(env), step_limit(env)
        self._reuse = env_maker.is_reusable(env)

    def episode(self, seed: int, max_steps: int, recorder: Recorder | None = None) -> Episode:
        """Yields each observation with its mask or None, and is sent the action."""
        env, obeys_masks = self._clean_env(seed), self._obeys_masks
        observation, info = env.reset(seed=seed)
        total, survival_bonus, masked, read_bonus = 0.0, 0.0, False, survival_bonus_reader(env)
        step = recorder.around(env.step, observation) if recorder else env.step
        measures, actions, actions_kept = Measures(), [], self._actions_kept
        for length in range(1, min(max_steps, self._step_limit) + 1):
            mask = info.get(MASK_KEY) if info and obeys_masks else None
            if mask is not None:
                masked = True
            action = yield observation, mask
            if length <= actions_kept:
                actions.append(action)
            observation, reward, terminated, truncated, info = step(action)
            if info:
                measures.add(info)
            total += reward if type(reward) is float else reward_of(reward)
            survival_bonus += read_bonus(info) or 0.0
            if terminated or truncated:
                break
        at_bounds = share_at_bounds(self._actions, actions) if actions else math.nan
        tapes = recorder and recorder.tapes([length])
        return Played(total, length, survival_bonus, masked, at_bounds, measures.means(), tapes)

    def _made(self, seed: int) -> gym.Env[Any, Any]:
        return self._env_maker.make() if self._is_stock else made_with_seed(self._env_maker.make, seed)

    def _clean_env(self, seed: int) -> gym.Env[Any, Any]:
        if not self._reuse:
            self._env.close()
            self._env = guarded(self._made(seed))
        elif not self._is_stock:
            seed_global_generators(seed)
        if not self._is_stock:
            seed_own_generators(self._env, seed)
        return self._env

    def close(self) -> None:
        self._env.close()


def episodes_of(records: list[Record]) -> Episodes:
    played, sums, non_finite = zip(*records, strict=True)
    *numbers, each, tapes = zip(*played, strict=True)
    returns, lengths, bonuses, masked, at_bounds = map(np.array, numbers)
    names = dict.fromkeys(name for measures in each for name in measures)
    measures = {name: np.array([measures.get(name, math.nan) for measures in each]) for name in names}
    episodes = Episodes(returns, lengths, bonuses, np.array(sums), np.array(non_finite), masked, at_bounds, measures)
    return episodes if tapes[0] is None else episodes._replace(tapes=np.concatenate(tapes))
