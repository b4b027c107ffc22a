"""What the back ends have in common."""

import sys
from collections.abc import Iterator
from typing import NamedTuple

from evorun.compute.arrays import Array, library_of, placed, varying
from evorun.environments.rewards import BONUS_KEYS
from evorun.policies.normalizer import Normalizer
from evorun.populations import Population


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
    measures: Array  # a column for each of `Rollouts.measures`
    observation_sums: Array
    non_finite_inputs: Array
    masked: Array  # whether any step had an action mask

    @classmethod
    def joined(cls, parts: "list[Episodes]") -> "Episodes":
        if len(parts) == 1:
            return parts[0]
        return cls(*map(library_of(parts[0].returns).concatenate, zip(*parts, strict=True)))

    def to(self, device: str) -> "Episodes":
        return Episodes(*(placed(column, device) for column in self))


class Rollouts:
    name: str
    measures: tuple[str, ...] = BONUS_KEYS[:1]  # the names of what an episode sums over its steps

    def start(self) -> None:
        """Compile or start workers now, so that no generation pays for it."""

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        """The result depends on the arguments alone: not on the workers, nor on earlier calls.

        The arguments may be on any device. The result is on the one that simulated the episodes.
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
