"""What the back ends have in common."""

import math
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from evorun.compute.arrays import Array, library_of, placed, varying
from evorun.environments.measures import MOST_MEASURES
from evorun.policies.normalizer import Normalizer
from evorun.populations import Population
from evorun.tasks.task import OUTCOMES


@varying("first")
class Seeds(NamedTuple):
    """Episode e of a member of seed group g has the seed `first + g * stride + e`."""

    first: int
    per_member: int
    stride: int | None = None  # `per_member`, unless these are only some of each member's episodes
    max_steps: int = sys.maxsize  # the environment's own limit holds too

    def offsets(self, population: Population) -> Array:
        groups = population.seed_groups()
        episodes = library_of(groups).arange(self.per_member, device=groups.device)
        return groups[:, None] * (self.stride or self.per_member) + episodes


class Share(NamedTuple):
    """Some members with all of their episodes, or some episodes of one member."""

    members: range
    episodes: range

    def of(self, population: Population, seeds: Seeds) -> tuple[Population, Seeds]:
        first, stride = seeds.first + self.episodes.start, seeds.stride or seeds.per_member
        some = Seeds(first, len(self.episodes), stride, seeds.max_steps)
        return population.part(self.members.start, self.members.stop), some


def blocks(
    population: Population, seeds: Seeds, most_members: int, most_episodes: int
) -> Iterator[tuple[Population, Seeds]]:
    """All the episodes in order, in parts within both limits."""
    members, episodes = range(len(population)), range(seeds.per_member)
    size = max(1, min(most_members, most_episodes // seeds.per_member))
    for member in members[::size]:
        for episode in episodes[::most_episodes]:
            yield Share(members[member:][:size], episodes[episode:][:most_episodes]).of(population, seeds)


class Episodes(NamedTuple):
    """One entry an episode, in member order. `observation_sums` is as `Normalizer.merged` takes it."""

    returns: Array
    lengths: Array
    survival_bonuses: Array
    observation_sums: Array
    non_finite_inputs: Array
    masked: Array  # whether any step had an action mask
    at_bounds: Array  # the share of its actions' numbers; NaN where actions are no floats
    measures: dict[str, Array]  # as `environments.measures` defines them; NaN where an episode lacks one
    tapes: Array = None  # of `Explorers`

    @classmethod
    def joined(cls, parts: "list[Episodes]") -> "Episodes":
        if len(parts) == 1:
            return parts[0]
        join = library_of(parts[0].returns).concatenate
        measures = {
            name: join([part.measures.get(name, part.returns * math.nan) for part in parts])
            for name in dict.fromkeys(name for part in parts for name in part.measures)
        }
        tapes = None if parts[0].tapes is None else join([part.tapes for part in parts])
        return cls._make([*map(join, zip(*(part[:-2] for part in parts), strict=True)), measures, tapes])

    def mapped(self, change: Callable[[Array], Array]) -> "Episodes":
        measures = {name: change(column) for name, column in self.measures.items()}
        return Episodes._make([*map(change, self[:-2]), measures, None if self.tapes is None else change(self.tapes)])

    def to(self, device: str) -> "Episodes":
        return self.mapped(lambda column: placed(column, device))

    def measure_means(self) -> dict[str, Array]:
        """Each over the episodes in which it is finite."""
        names = sorted(self.measures, key=lambda name: (name not in OUTCOMES, name))[:MOST_MEASURES]
        return {name: finite_mean(self.measures[name]) for name in names}


def finite_mean(values: Array) -> Array:
    """NaN if none is finite."""
    xp = library_of(values)
    if xp is np and math.isfinite(total := np.add.reduce(values)):  # a GPU would have to stop to tell
        return total / len(values)
    finite = xp.isfinite(values)
    with np.errstate(invalid="ignore"):
        return xp.where(finite, values, 0.0).sum() / finite.sum()


class Rollouts:
    name: str

    def start(self) -> None:
        """Compile or start workers now, so that no generation pays for it."""

    def start_recording(self) -> None:
        """The same for `Explorers`, which only back ends on the host play."""

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        """The result depends on the arguments alone: not on the workers, nor on earlier calls.

        The arguments may be on any device. The result is on the one that simulated the episodes.
        It reports to `compute.watching` as it goes.
        """
        raise NotImplementedError

    def is_one_launch(self, members: int, seeds: Seeds) -> bool:
        """Whether `play` only queues work on a GPU, and never waits for it."""
        return False

    def memory_needed(self) -> float:
        """Bytes on this host, apart from the population's and the episodes' own."""
        return 0

    def gpu_memory_needed(self, members: int) -> tuple[float, float]:
        """Bytes for those members, and bytes for the network whatever the members."""
        return 0, 0

    def close(self) -> None:
        """Free workers and buffers."""
