"""Spreads a back end over a pool of workers, on this machine or on a cluster."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from evorun.compute.arrays import HOST
from evorun.compute.workers import Pool
from evorun.policies.normalizer import Normalizer
from evorun.populations import DensePopulation, Population
from evorun.populations.noise import load_noise_kernel
from evorun.rollouts.interface import Episodes, Rollouts, Seeds, Share

_MOST_PARTS = 512  # or two a worker: with hundreds of workers, dealing them out is what a generation waits for
_LEAST_SECONDS = 0.003  # of a share: a worker waits about a tenth of that for its next one
_MOST_SECONDS, _FIRST_PARTS = 0.5, 64  # so that progress shows; the second is for when no episode has been timed


class _Servant:
    def __init__(self, rollouts: Rollouts) -> None:
        load_noise_kernel()
        rollouts.start()
        self._rollouts, self.close = rollouts, rollouts.close

    def play(self, task: tuple[Population, Seeds], share: Share | None, normalizer: Normalizer) -> Episodes:
        return self._rollouts.play(*(share.of(*task) if share else task), normalizer)


class PooledRollouts(Rollouts):
    """Each worker gets a copy of `single`, which has not started. It wants at least `least_episodes` at a time."""

    def __init__(self, single: Rollouts, make_pool: Callable[..., Pool], least_episodes: int = 1) -> None:
        self.name, self._single, self._least_episodes = single.name, single, least_episodes
        self._pool = make_pool(_Servant, single)
        self._unit, self._most = least_episodes, 0  # episodes of a share. They follow the clock, and change no result.

    def start(self) -> None:
        self._pool.start()

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        shares = list(self._shares(range(len(population)), range(seeds.per_member)))
        requests = self._requests(population.to(HOST), seeds, shares, self._pool.share(normalizer.to(HOST)))
        started, sizes = time.perf_counter(), [len(share.members) * len(share.episodes) for share in shares]
        played = Episodes.joined(self._pool.map("play", requests, sizes))
        count, workers = len(played.returns), self._pool.count
        each = (time.perf_counter() - started) * min(workers, count) / count
        self._most = math.ceil(_MOST_SECONDS / each)
        if count >= 2 * workers:  # or most of the time may have been spent waiting
            self._unit = self._least_episodes * math.ceil(_LEAST_SECONDS / (each * self._least_episodes))
        return played

    def _requests(
        self, population: Population, seeds: Seeds, shares: list[Share], normalizer: Any
    ) -> Iterator[tuple[Any, ...]]:
        if isinstance(population, DensePopulation) and len(population) > 1:  # each row goes only where it is played
            return ((share.of(population, seeds), None, normalizer) for share in shares)
        whole = self._pool.share((population, seeds))
        return ((whole, share, normalizer) for share in shares)

    def _shares(self, members: range, episodes: range) -> Iterator[Share]:
        most, workers = self._most or len(members) * len(episodes) // _FIRST_PARTS, self._pool.count
        if len(members) == 1:  # as in evaluation, where its episodes are shared out instead
            return (Share(members, part) for part in shrinking_parts(episodes, workers, self._unit, most))
        least = -(-self._unit // len(episodes))
        return (Share(part, episodes) for part in shrinking_parts(members, workers, least, most // len(episodes)))

    def memory_needed(self) -> float:
        return self._pool.memory_needed(self._single.memory_needed())

    def close(self) -> None:
        self._pool.close()


def shrinking_parts(items: range, workers: int, unit: int, most: int = sys.maxsize) -> Iterator[range]:
    """Few messages at first, and no worker left waiting long at the end. Parts are whole units, if all get one."""
    unit = min(unit, -(-len(items) // workers))
    unit *= -(-len(items) // (unit * max(_MOST_PARTS, 2 * workers)))
    while items:
        size = unit * max(1, min(len(items) // (2 * workers), most) // unit)
        yield items[:size]
        items = items[size:]
