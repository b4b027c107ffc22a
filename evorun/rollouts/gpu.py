"""The compiled back end on a GPU: a thread or a warp for each episode, and no episode sent to the host."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from evorun.compiler.gpu import load_gpu_kernel
from evorun.compiler.target import WARP
from evorun.compute import watching
from evorun.environments.making import step_limit
from evorun.environments.variation import variation_of
from evorun.networks.base import Network
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.populations import Population
from evorun.populations.kinds import GPU_BLOCK_FLOATS, gpu_block_bytes
from evorun.rollouts.compiled import episode_plan, episodes_in
from evorun.rollouts.episode_kernel import episode_thread_kernel
from evorun.rollouts.interface import Episodes, Rollouts, Seeds, blocks
from evorun.rollouts.starts import Starts
from evorun.tasks.task import Task

_MOST_THREADS = 2**20  # in one launch; several times what a GPU runs at once
# Multiplications in a launch, and in one of its threads. A signal waits for a launch: an estimated second at most.
_LAUNCH_WORK, _THREAD_WORK = 2**37, 2**24
# For an H100 beside 16 cores. It ignores the workers, which must change no bit.
_THREADS_TO_MATCH_THE_HOST = 2048
_STACK_THAT_IS_CACHED = 1000  # floats; beyond that, a thread mostly waits for memory


def episodes_per_warp(task: Task, network: Network) -> int:
    """An estimate. One thread is slow to read a large network, and a whole warp repeats the physics."""
    return 1 if network.size > 400 + 3 * task.cost and network.fills_lanes_alone else WARP


class GpuRollouts(Rollouts):
    name = "compiled"

    def __init__(
        self, env: gym.Env[Any, Any], policy: PolicySpec, device: str, dtype: str, real_starts: bool = False
    ) -> None:
        plan = episode_plan(env, policy, dtype)
        self.plan = plan._replace(width=episodes_per_warp(plan.task, plan.network))
        self._lanes, self._network = WARP // self.plan.width, plan.network.on_lanes(self.plan.width, on_gpu=True)
        self._member_floats = self._network.buffer_size // self.plan.width
        self._max_steps, self._device = step_limit(env), device
        self._starts = Starts(self.plan.task, variation_of(env), env if real_starts else None)
        self._kernel: Any = None
        self._step_work = self.plan.network.size + self.plan.task.cost
        self._most_members = max(1, GPU_BLOCK_FLOATS // self._member_floats)
        self._most_threads = max(1, min(_MOST_THREADS, _LAUNCH_WORK // self._step_work))
        self.episode_work = self._max_steps * self._step_work
        threads = _THREADS_TO_MATCH_THE_HOST * (8 if plan.task.stack_floats > _STACK_THAT_IS_CACHED else 1)
        self.episodes_to_match_the_host = threads // self._lanes

    def start(self) -> None:
        if not self._kernel:
            self._kernel = load_gpu_kernel(self._device, episode_thread_kernel, self.plan, lanes=self._lanes)
            sources = np.full(self._network.buffer_size, -1)
            sources[self._network.places] = range(self.plan.network.size)
            self._sources = torch.as_tensor(sources.clip(min=0), device=self._device)
            self._padding = torch.as_tensor(np.flatnonzero(sources < 0), device=self._device)

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        self.start()
        normalizer, played = normalizer.to(self._device), list[Episodes]()
        for part, some in blocks(population, seeds, self._most_members, self._most_threads):
            if played:
                played[-1].lengths[0].item()  # waits: launches that have been queued cannot be abandoned
                watching.played(len(played[-1].lengths))
            played.append(self._play_block(part.to(self._device), some, normalizer))
        return Episodes.joined(played)

    def _play_block(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        starts = self._starts.draw(seeds.first, seeds.offsets(population).ravel())
        threads = len(starts)
        records, ended = starts.new_zeros((threads, self.plan.record_size)), starts.new_zeros(threads, dtype=torch.long)
        arrays = (starts, self._arranged(population.rows()), normalizer.shift, normalizer.factors, records, ended)
        steps, max_steps = self._steps_in_a_launch(threads), min(self._max_steps, seeds.max_steps)
        for played in range(0, max_steps, steps):
            if played and ended.all():  # this waits too
                break
            if played:
                watching.played()
            self._kernel(threads, seeds.per_member, max_steps, steps, self._starts.are_states or played > 0, *arrays)
        return episodes_in(self.plan, records)

    def _steps_in_a_launch(self, episodes: int) -> int:
        return max(1, min(_THREAD_WORK, _LAUNCH_WORK // episodes) // self._step_work)

    def is_one_launch(self, members: int, seeds: Seeds) -> bool:
        episodes, max_steps = members * seeds.per_member, min(self._max_steps, seeds.max_steps)
        fits = members <= self._most_members and episodes <= self._most_threads
        return fits and self._steps_in_a_launch(episodes) >= max_steps and not self._starts.are_states

    def _arranged(self, rows: Tensor) -> Tensor:
        """As `episode_thread_kernel` wants its members."""
        if self.plan.width == 1:
            return rows.index_select(1, self._sources).index_fill_(1, self._padding, 0.0)
        if missing := -len(rows) % WARP:
            rows = torch.nn.functional.pad(rows, (0, 0, 0, missing))
        return rows.reshape(-1, WARP, rows.shape[1]).transpose(1, 2).contiguous()

    def episodes_at_once(self, members: int, episodes_each: int) -> int:
        return min(min(members, self._most_members) * episodes_each, self._most_threads)

    def gpu_memory_needed(self, members: int) -> tuple[float, float]:
        """CUDA reserves a stack for every thread that the GPU can hold, however few are launched."""
        gpu, network = torch.cuda.get_device_properties(self._device), self.plan.network
        of_task = self.plan.task.stack_floats + 5 * self.plan.task.state_size + self.plan.record_size
        stack = 4 * (of_task + network.inputs + self._network.stack_floats + network.outputs)
        threads = gpu.multi_processor_count * gpu.max_threads_per_multi_processor
        return gpu_block_bytes(members, self._member_floats), stack * threads
