"""The two kinds of population: rebuilt from a key, or stored whole."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from evorun.populations.noise import CHUNK_FLOATS, Matrix, Noise
from evorun.support.threads import split_over_threads


class Population(Protocol):
    def __len__(self) -> int: ...

    def part(self, start: int, stop: int) -> "Population":
        """Those members alone, in a form that is cheap to send to a worker."""

    def rows(self, threads: int = 1) -> Matrix:
        """The parameters, one member a row. Ask a `part` when the whole may be large."""

    def seed_groups(self) -> NDArray[np.int64]:
        """A number for each member. Members with the same number play the same episodes."""


@dataclass(frozen=True)
class DensePopulation:
    members: Matrix

    def __len__(self) -> int:
        return len(self.members)

    def part(self, start: int, stop: int) -> "DensePopulation":
        return DensePopulation(self.members[start:stop])

    def rows(self, threads: int = 1) -> Matrix:
        return np.ascontiguousarray(self.members, np.float32)

    def seed_groups(self) -> NDArray[np.int64]:
        return np.zeros(len(self), np.int64)


@dataclass(frozen=True)
class MirroredPopulation:
    """Member 2i is centre + σ·zᵢ, and member 2i + 1 is centre − σ·zᵢ."""

    centre: NDArray[np.float32]
    sigma: float | NDArray[np.float32]  # one for all parameters, or one each
    noise: Noise
    indices: range

    def __len__(self) -> int:
        return len(self.indices)

    def part(self, start: int, stop: int) -> "MirroredPopulation":
        return replace(self, indices=self.indices[start:stop])

    def rows(self, threads: int = 1) -> Matrix:
        size, first_pair = len(self.centre), self.indices.start // 2
        pairs = np.empty(((self.indices.stop + 1) // 2 - first_pair, 2, size), np.float32)
        chunk = max(1, CHUNK_FLOATS // size)

        def fill(start: int, stop: int) -> None:
            for at in range(start, stop, chunk):
                end = min(at + chunk, stop)
                steps = self.noise.directions(first_pair + at, first_pair + end, size)
                steps *= self.sigma
                np.add(self.centre, steps, out=pairs[at:end, 0])
                np.subtract(self.centre, steps, out=pairs[at:end, 1])

        split_over_threads(fill, len(pairs), min(threads, len(pairs) // chunk))
        return pairs.reshape(-1, size)[self.indices.start % 2 :][: len(self)]

    def seed_groups(self) -> NDArray[np.int64]:
        return np.arange(self.indices.start, self.indices.stop) // 2
