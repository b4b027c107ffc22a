"""An environment's own `vector_entry_point`."""

import dataclasses
import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec as Registration
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from evorun.policies.masks import info_of
from evorun.support.errors import UsageError


def make_vector(
    registration: Registration, count: int, keywords: dict[str, Any], max_steps: int | None
) -> VectorEnv[Any, Any, Any]:
    if max_steps and registration.max_episode_steps:  # only then must it take that keyword
        registration = dataclasses.replace(registration, max_episode_steps=max_steps)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*AutoresetMode")  # only first episodes count, so the mode hardly matters
        envs = gym.make_vec(registration, count, "vector_entry_point", **keywords)
    if envs.num_envs != count:
        raise UsageError(f"{registration.id} was asked for num_envs={count}, but has {envs.num_envs}.")
    return envs


class OneOfVector(gym.Env[Any, Any]):
    """A vector of one as an ordinary environment: for the check before training, and where there is no other form."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self._envs, self.metadata, self.render_mode = envs, envs.metadata, envs.render_mode
        self.observation_space, self.action_space = envs.single_observation_space, envs.single_action_space
        self._batched = batch_space(self.observation_space, 1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observations, infos = self._envs.reset(seed=seed)
        return self._first(observations), info_of(infos or {}, 0)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        room: Any = create_empty_array(self.action_space, 1)
        actions = concatenate(self.action_space, [action], room)
        observations, *numbers, infos = self._envs.step(actions)
        reward, terminated, truncated = (np.asarray(column).item() for column in numbers)
        info = info_of(infos or {}, 0)
        return self._first(observations), reward, terminated, truncated, info.get("final_info") or info

    def _first(self, observations: Any) -> Any:
        return next(iterate(self._batched, observations))

    def render(self) -> Any:
        return (self._envs.render() or [None])[0]

    def close(self) -> None:
        self._envs.close()
