"""The back end that plays whole episodes inside one kernel, on threads."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from evorun.compiler.cache import load_kernel
from evorun.compute import watching
from evorun.compute.arrays import HOST, Array, aligned_zeros, cast
from evorun.compute.threads import on_threads
from evorun.environments.gait import gait_of
from evorun.environments.making import step_limit
from evorun.environments.measures import has_bounds
from evorun.environments.rewards import BONUS_KEYS
from evorun.environments.variation import variation_of
from evorun.networks.base import Network
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.populations import Population
from evorun.rollouts import episode_kernel as kernel
from evorun.rollouts.interface import Episodes, Rollouts, Seeds, blocks
from evorun.rollouts.lockstep import Lockstep
from evorun.rollouts.starts import Starts
from evorun.rollouts.tapes import Recorder
from evorun.rollouts.task_vector import TaskVector
from evorun.support.errors import Unsupported
from evorun.tasks.catalog import compiled_task
from evorun.tasks.stepwise import Stepwise
from evorun.tasks.task import Task, is_final

_BLOCK_FLOATS = 2**23  # of members' parameters in memory at once
_BLOCK_WORK = 2**34  # multiplications in one call, about a second: signals wait until it returns
_WORK_WORTH_A_THREAD = 2**22  # which takes a quarter of a millisecond to wake and to wait for
_FEW_EPISODES_A_LANE, _MOST_TURNS, _LEAST_TURN_STEPS = 32, 16, 32
_WORK_WORTH_A_MOVE = 300  # multiplications in a turn, for each number that is copied to begin it


def lane_count(task: Task, network: Network, dtype: str) -> int:
    """From measurements. It never depends on the workers or the population, and so neither do the bits."""
    register = 32 // np.dtype(dtype).itemsize
    if network.size > 1500 + 4 * task.cost and network.fills_lanes_alone:
        return 1
    # A short step is one chain of dependent instructions; more registers of lanes fill its waits.
    work = network.size + task.cost
    return register * (4 if work < 40 else 2 if work < 500 else 1)


def episode_plan(env: gym.Env[Any, Any], policy: PolicySpec, dtype: str) -> kernel.Plan:
    """Raises `Unsupported` where a kernel would not be exact."""
    variation, network = variation_of(env), policy.network
    task = compiled_task(env, variation.names, variation.noise, gait_of(env))
    width = lane_count(task, network, dtype)
    plan = kernel.Plan(task, network, dtype, width, policy.normalize, policy.reads, policy.whiten)
    network.on_lanes(plan.width)  # raises for a network that has no compiled form
    if step_limit(env) > kernel.MAX_STEPS:
        raise Unsupported(f"compiled episodes last at most {kernel.MAX_STEPS:,} steps")
    return plan


def episodes_in(plan: kernel.Plan, records: Array) -> Episodes:
    steps, task = records[:, kernel.LENGTH], plan.task
    lengths, sums = (
        cast(steps, "int64"),
        {name: records[:, at] for at, name in enumerate(task.measures, kernel.MEASURES)},
    )
    bonuses, zeros = next((sums[name] for name in sums if name in BONUS_KEYS), None), 0 * lengths
    at_bounds = records[:, plan.bounds_at] / (lengths * task.action_size) if has_bounds(task.action_space) else None
    return Episodes(
        returns=records[:, kernel.RETURN],
        lengths=lengths,
        survival_bonuses=zeros if bonuses is None else bonuses,
        observation_sums=records[:, plan.sums_at : plan.memory_at],
        non_finite_inputs=zeros,  # an episode that blows up ends before the policy sees that
        masked=lengths < 0,
        at_bounds=math.nan * steps if at_bounds is None else at_bounds,
        measures={name: total if is_final(name) else total / steps for name, total in sums.items()},
    )


class CompiledRollouts(Rollouts):
    """With `real_starts`, an episode begins where `env.reset(seed)` does, instead of at a drawn state."""

    name = "compiled"

    def __init__(
        self, env: gym.Env[Any, Any], policy: PolicySpec, workers: int, dtype: str, real_starts: bool = False
    ) -> None:
        self.plan, self._max_steps, self._threads = episode_plan(env, policy, dtype), step_limit(env), workers
        self._starts = Starts(self.plan.task, variation_of(env), env if real_starts else None)
        self._spec, self._size = policy, policy.network.size
        self._lockstep: Lockstep | None = None
        self._buffers: list[NDArray[np.float32]] = []

    def start(self) -> None:
        if not self._buffers:
            self._kernel = load_kernel(kernel.episode_kernel, self.plan)
            _, self._places, buffer_size, _ = self.plan.network.on_lanes(self.plan.width)
            self._buffers = [aligned_zeros(buffer_size) for _ in range(self._threads)]

    def start_recording(self) -> None:
        if not self._lockstep:
            self._lockstep = Lockstep(self._spec, self.name)
            Stepwise(self.plan.task, self.plan.dtype, 1)

    def _recorded(self, population: Population, seeds: Seeds, normalizer: Normalizer, recorder: Recorder) -> Episodes:
        self.start_recording()
        assert self._lockstep
        starts = self._starts.draw(seeds.first, seeds.offsets(population).ravel())
        envs, max_steps = TaskVector(self.plan.task, self.plan.dtype, starts), min(self._max_steps, seeds.max_steps)
        cast = self._lockstep.cast(population.rows(), seeds.per_member, normalizer)
        played = self._lockstep.episodes(envs, cast, seeds.first, max_steps, recorder)
        watching.played(envs.num_envs)
        return played

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        if recorder := Recorder.of(population, self._spec, seeds.first, seeds.per_member):
            return self._recorded(population, seeds, normalizer, recorder)
        self.start()
        most_members = max(self._least_block(), _BLOCK_FLOATS // self._size)
        episode_work = self._max_steps * (self._size + self.plan.task.cost)
        most_episodes = max(self._least_block(), self._threads * _BLOCK_WORK // episode_work)
        parts = blocks(population.to(HOST), seeds, most_members, most_episodes)
        return Episodes.joined([self._play_block(*part, normalizer.to(HOST)) for part in parts])

    def _play_block(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        starts = self._starts.draw(seeds.first, seeds.offsets(population).ravel())
        records = np.empty((len(starts), self.plan.record_size))
        max_steps = min(self._max_steps, seeds.max_steps)
        work = len(starts) * max_steps * (self._size + self.plan.task.cost)
        threads = min(self._threads, -(-len(starts) // self.plan.width), -(-work // _WORK_WORTH_A_THREAD))
        turns = self._turns_each(len(starts) / (threads * self.plan.width), max_steps)
        set_aside = np.empty((len(starts) * (turns > 1), self.plan.task.state_size))
        counts = (np.zeros(turns * len(starts), np.int64), len(starts), seeds.per_member, max_steps, turns)
        inputs = (self._starts.are_states, starts, population.rows(self._threads), normalizer.shift, normalizer.factors)
        on_threads(
            lambda n: self._kernel(*counts, *inputs, self._places, self._buffers[n], set_aside, records), threads
        )
        watching.played(len(records))
        return episodes_in(self.plan, records)

    def _turns_each(self, episodes_a_lane: float, max_steps: int) -> int:
        """Episodes that advance in turns end together, so no lane waits for one that began last. No bit changes."""
        if not (self.plan.takes_turns and 1 < episodes_a_lane <= _FEW_EPISODES_A_LANE):
            return 1
        steps_worth_a_move = _WORK_WORTH_A_MOVE * (self._size + self.plan.record_size) // self.plan.task.cost
        return max(1, min(_MOST_TURNS, max_steps // max(_LEAST_TURN_STEPS, steps_worth_a_move)))

    def _least_block(self) -> int:
        return 2 * self._threads * self.plan.width

    def memory_needed(self) -> int:
        return 4 * (_BLOCK_FLOATS + self._size * (2 * self._least_block() + 4))

    def close(self) -> None:
        self._buffers = []
