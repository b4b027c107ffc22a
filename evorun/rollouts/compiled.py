"""The back end that plays whole episodes inside one kernel, on threads."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from evorun.kernels import episodes as kernel
from evorun.kernels.catalog import compiled_task
from evorun.kernels.task import Task, Unsupported
from evorun.kernels.toolchain.cache import load_kernel
from evorun.policies.architecture import Architecture
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.populations import Population
from evorun.rollouts.environments import step_limit
from evorun.rollouts.interface import Episodes, Seeds
from evorun.support.threads import on_threads

_BLOCK_FLOATS = 2**23  # of members' parameters in memory at once
_BLOCK_WORK = 2**34  # multiplications in one call, about a second: signals wait until it returns
_MAX_NEURONS = 4096  # of all layers: their activations live on the thread's stack
_CACHE_LINE = 64


def lane_count(task: Task, architecture: Architecture, dtype: str) -> int:
    """From measurements. It never depends on the workers or the population, and so neither do the bits."""
    register = 32 // np.dtype(dtype).itemsize
    if architecture.size > 1500 + 4 * task.cost and architecture.hidden and not architecture.layer_norm:
        return 1
    # A short step is one chain of dependent instructions; more registers of lanes fill its waits.
    work = architecture.size + task.cost
    return register * (4 if work < 40 else 2 if work < 500 else 1)


class CompiledRollouts:
    """With `real_starts`, an episode begins where `env.reset(seed)` does, instead of at a drawn state."""

    name = "compiled"

    def __init__(
        self, env: gym.Env[Any, Any], policy: PolicySpec, workers: int, dtype: str, real_starts: bool = False
    ) -> None:
        task, architecture, space = compiled_task(env), policy.architecture, policy.action_space
        if not isinstance(architecture, Architecture):
            raise Unsupported("only policy=mlp has a compiled version")
        self._env, self._threads, self._real_starts = env, workers, real_starts
        self._max_steps = step_limit(env)
        if self._max_steps > kernel.MAX_STEPS:
            raise Unsupported(f"compiled episodes last at most {kernel.MAX_STEPS:,} steps")
        if sum(architecture.hidden) > _MAX_NEURONS:
            raise Unsupported(f"compiled policies have at most {_MAX_NEURONS:,} hidden neurons")
        bounds = zip(space.low, space.high, strict=True) if isinstance(space, gym.spaces.Box) else ()
        ranges = tuple(kernel.ActionRange(float(low), float(high)) for low, high in bounds)
        width = lane_count(task, architecture, dtype)
        self.plan = kernel.Plan(task, architecture, ranges, dtype, width, policy.normalize)
        self._size = architecture.size
        self._buffers: list[NDArray[np.float32]] = []

    def start(self) -> None:
        if not self._buffers:
            self._kernel = load_kernel(kernel.episode_kernel, self.plan)
            _, self._places, buffer_size = self.plan.network()
            self._buffers = [_aligned_zeros(buffer_size) for _ in range(self._threads)]

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        self.start()
        offsets = seeds.offsets(population)
        starts = self._starts(seeds.first, int(offsets.max()) + 1)[offsets]
        records = np.empty((*offsets.shape, self.plan.record_size))
        at_once = max(self._least_block(), self._threads * _BLOCK_WORK // (self._max_steps * self._step_work()))
        block = max(1, min(at_once // seeds.per_member, max(self._least_block(), _BLOCK_FLOATS // self._size)))
        for first in range(0, len(population), block):
            members = population.part(first, first + block).rows(self._threads)
            for episode in range(0, seeds.per_member, at_once):  # more than once only where a block is one member
                part = np.s_[first : first + block, episode : episode + at_once]
                self._play_from(members, starts[part], normalizer, records[part])
        records = records.reshape(offsets.size, -1)
        return Episodes(
            returns=records[:, kernel.RETURN],
            lengths=records[:, kernel.LENGTH].astype(np.int64),
            survival_bonuses=records[:, kernel.SURVIVAL_BONUS],
            observation_sums=records[:, kernel.SUMS :],
        )

    def _play_from(
        self,
        members: NDArray[np.float32],
        starts: NDArray[np.float64],
        normalizer: Normalizer,
        records: NDArray[np.float64],
    ) -> None:
        """Fill `records[member, episode]` by playing from `starts[member, episode]`."""
        per_member = starts.shape[1]
        count = len(members) * per_member
        counts = (np.zeros(1, np.int64), count, per_member, self._max_steps)
        inputs = (members, starts, normalizer.shift, normalizer.scale, self._places)
        threads = min(self._threads, -(-count // self.plan.width))
        on_threads(lambda thread: self._kernel(*counts, *inputs, self._buffers[thread], records), threads)

    def _starts(self, first_seed: int, count: int) -> NDArray[np.float64]:
        if not self._real_starts:
            return self.plan.task.draw_starts(first_seed, count)
        states = []
        for seed in range(first_seed, first_seed + count):
            self._env.reset(seed=seed)
            states.append(self.plan.task.read_state(self._env.unwrapped))
        return np.array(states)

    def _step_work(self) -> int:
        return self._size + self.plan.task.cost

    def _least_block(self) -> int:
        return 2 * self._threads * self.plan.width

    def memory_needed(self) -> int:
        return 4 * (_BLOCK_FLOATS + self._size * (2 * self._least_block() + 4))

    def close(self) -> None:
        self._buffers = []


def _aligned_zeros(size: int) -> NDArray[np.float32]:
    """A vector that straddles two cache lines takes two loads."""
    padded = np.zeros(size + _CACHE_LINE, np.float32)
    return padded[-padded.ctypes.data % _CACHE_LINE // 4 :][:size]
