"""A compiled task as a Gymnasium `VectorEnv`, for methods other than ours."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from evorun.compute.threads import usable_cores
from evorun.tasks.agreement import require_agreement
from evorun.tasks.catalog import compiled_task, is_simulator
from evorun.tasks.stepwise import Stepwise, draw_start, stretches


class CompiledVectorEnv(VectorEnv[Any, Any, Any]):
    """As a `SyncVectorEnv` of the single environment, down to each seed's starts. Its `info` has the measures."""

    def __init__(
        self,
        id: str,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int | None = None,
        precision: str = "float32",
        **keywords: Any,
    ) -> None:
        if precision not in ("float32", "float64") or num_envs < 1:
            raise ValueError("precision must be float32 or float64, and num_envs at least 1")
        if keywords.pop("render_mode", None):
            raise ValueError("compiled tasks do not render; for that, pass vectorization_mode='sync'")
        with gym.make(id, disable_env_checker=True, **keywords) as env:
            task = self._task = compiled_task(env)
            if is_simulator(env):
                require_agreement(env, task, precision)
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": AutoresetMode(autoreset_mode), "render_modes": []}
        self.single_observation_space, self.single_action_space = task.observation_space, task.action_space
        self.observation_space = batch_space(task.observation_space, num_envs)
        self.action_space = batch_space(task.action_space, num_envs)
        self._mode, self._max_steps = (
            self.metadata["autoreset_mode"],
            np.inf if max_episode_steps in (None, -1) else max_episode_steps,
        )
        self._episodes = Stepwise(task, precision, num_envs, threads or usable_cores())
        self._generators: list[Any] = [None] * num_envs
        self._steps, self._ended = np.zeros(num_envs, int), np.ones(num_envs, bool)
        self._stretches = [stretches(task, start) for start in self._episodes.starts]

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """`seed` may be a list. The only option is `reset_mask`."""
        if unknown := set(options or ()) - {"reset_mask"}:
            raise ValueError(f"compiled tasks have no reset option {unknown.pop()}")
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        seeds = (
            seed if isinstance(seed, Sequence) else [seed if seed is None else seed + i for i in range(self.num_envs)]
        )
        if (chosen.dtype, chosen.shape, len(seeds)) != (bool, (self.num_envs,), self.num_envs):
            raise ValueError(f"a list of seeds and a reset_mask of bools must each have {self.num_envs} entries")
        super().reset(seed=seeds[0])
        for i in np.flatnonzero(chosen).tolist():
            if seeds[i] is not None or self._generators[i] is None:
                self._generators[i] = seeding.np_random(seeds[i])[0]
        self._ended &= ~chosen
        self._advance(chosen, stepping=False)
        return self._observations(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        restarting, episodes, actions = self._ended, self._episodes, np.asarray(actions)
        if self._generators[-1] is None or (self._mode is AutoresetMode.DISABLED and restarting.any()):
            raise gym.error.ResetNeeded("Call reset before step, and with autoreset disabled after each episode.")
        if actions.shape != self.action_space.shape:
            raise ValueError(f"the actions must have the shape {self.action_space.shape}, and not {actions.shape}")
        episodes.actions[:] = self._numbers_of(actions)
        self._steps += 1
        self._advance(restarting, stepping=True)
        played = ~restarting
        rewards, ended, *measures = np.where(played, episodes.results.T, 0.0)
        terminated, truncated, info = ended != 0, self._steps >= self._max_steps, self._info(measures, played)
        self._ended = terminated | truncated
        if self._mode is AutoresetMode.SAME_STEP and self._ended.any():
            info = self._restarted_at_once(measures)
        return self._observations(), rewards, terminated, truncated, info

    def _numbers_of(self, actions: Any) -> Any:
        if not isinstance(space := self.single_action_space, gym.spaces.Discrete):
            return actions.reshape(self.num_envs, -1)
        if actions.dtype.kind not in "iu" or not space.start <= actions.min() <= actions.max() < space.start + space.n:
            raise ValueError(f"every action must be in {space}")
        return actions[:, None] - space.start

    def _advance(self, restarting: Any, stepping: bool) -> None:
        for i in restarting.nonzero()[0].tolist():
            draw_start(self._generators[i], self._stretches[i])
        self._episodes.restarting[:], self._steps[restarting] = restarting, 0
        self._episodes.advance(stepping)

    def _restarted_at_once(self, measures: list[Any]) -> dict[str, Any]:
        ended, last = self._ended, np.full(self.num_envs, None, object)
        observations = self._observations()
        for i in np.flatnonzero(ended):
            last[i] = observations[i]
        self._advance(ended, stepping=False)
        self._ended = np.zeros_like(ended)
        final = {
            "final_obs": last,
            "_final_obs": ended,
            "final_info": self._info(measures, ended),
            "_final_info": ended,
        }
        return self._info([values * ~ended for values in measures], ~ended) | final

    def _info(self, measures: list[Any], present: Any) -> dict[str, Any]:
        info = dict(zip(self._task.measures, measures, strict=True))
        return info | {f"_{name}": present for name in info}

    def _observations(self) -> Any:
        return self._episodes.observations.astype(self.observation_space.dtype).reshape(self.observation_space.shape)
