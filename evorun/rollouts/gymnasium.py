"""The back end for any Gymnasium environment: persistent worker processes."""

from collections.abc import Iterator

from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.populations import DensePopulation, Population
from evorun.rollouts.environments import EnvMaker
from evorun.rollouts.interface import Episodes, Seeds
from evorun.rollouts.player import Player
from evorun.support.workers import WorkerPool

WORKER_BYTES = 300e6


class GymnasiumRollouts:
    name = "gymnasium"

    def __init__(self, env_maker: EnvMaker, policy_spec: PolicySpec, workers: int) -> None:
        self._pool = WorkerPool(workers, Player, env_maker, policy_spec)
        self._size = policy_spec.architecture.size

    def start(self) -> None:
        self._pool.map("start", [()] * self._pool.count)

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        tasks = ((*task, normalizer) for task in self._tasks(population, seeds))
        return Episodes.joined(self._pool.map("play", tasks))

    def _tasks(self, population: Population, seeds: Seeds) -> Iterator[tuple[Population, Seeds]]:
        """Shrinking shares: few messages at first, and no worker left waiting long at the end."""
        alone = len(population) == 1  # as in evaluation, where its episodes are shared out instead
        start, total = 0, seeds.per_member if alone else len(population)
        while start < total:
            share = max(1, (total - start) // (4 * self._pool.count))
            if alone:
                first = seeds.first + int(population.seed_groups()[0]) * seeds.per_member + start
                yield DensePopulation(population.rows()), Seeds(first, share)
            else:
                yield population.part(start, start + share), seeds
            start += share

    def memory_needed(self) -> int:
        return int(self._pool.count * (WORKER_BYTES + 32 * self._size))

    def close(self) -> None:
        self._pool.close()
