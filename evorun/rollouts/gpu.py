"""The compiled back end on a GPU: one thread an episode, and nothing sent to the host."""

from typing import Any

import gymnasium as gym
import torch
from torch import Tensor

from evorun.kernels.episodes import TILE, episode_thread_kernel
from evorun.kernels.toolchain.gpu import load_gpu_kernel
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.populations import Population
from evorun.populations.kinds import GPU_BLOCK_FLOATS
from evorun.rollouts.compiled import episode_plan, episodes_in
from evorun.rollouts.environments import step_limit
from evorun.rollouts.interface import Episodes, Seeds, blocks
from evorun.rollouts.starts import Starts

_MOST_THREADS = 2**20  # in one launch; several times what a GPU runs at once


class GpuRollouts:
    name = "compiled"

    def __init__(
        self, env: gym.Env[Any, Any], policy: PolicySpec, device: str, dtype: str, real_starts: bool = False
    ) -> None:
        self.plan = episode_plan(env, policy, dtype)._replace(width=1)
        self._max_steps, self._device = step_limit(env), device
        self._starts = Starts(self.plan.task, device, env if real_starts else None)
        self._kernel: Any = None

    def start(self) -> None:
        self._kernel = self._kernel or load_gpu_kernel(self._device, episode_thread_kernel, self.plan)

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        self.start()
        parts = blocks(population, seeds, GPU_BLOCK_FLOATS // self.plan.architecture.size, _MOST_THREADS)
        normalizer = normalizer.to(self._device)
        return Episodes.joined([self._play_block(part.to(self._device), some, normalizer) for part, some in parts])

    def _play_block(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        starts = self._starts.draw(seeds.first, seeds.offsets(population).ravel())
        records = starts.new_empty((len(starts), self.plan.record_size))
        inputs = (_tiled(population.rows()), starts, normalizer.shift, normalizer.scale)
        self._kernel(len(starts), seeds.per_member, self._max_steps, *inputs, records)
        return episodes_in(records)

    def memory_needed(self) -> float:
        return 0

    def close(self) -> None:
        """torch frees the memory."""


def _tiled(rows: Tensor) -> Tensor:
    """As `episode_thread_kernel` wants its members."""
    if missing := -len(rows) % TILE:
        rows = torch.nn.functional.pad(rows, (0, 0, 0, missing))
    return rows.reshape(-1, TILE, rows.shape[1]).transpose(1, 2).contiguous()
