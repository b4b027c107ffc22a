"""The two kinds of population: rebuilt from a key, or stored whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from evorun.compute.arrays import Array, cast, device_of, library_of, native, placed, varying
from evorun.compute.threads import split_over_threads
from evorun.populations.noise import Noise, chunking

GPU_BLOCK_FLOATS = 2**28  # of members' parameters that a back end holds on a GPU at once


def gpu_block_bytes(members: int, size: int) -> int:
    return 12 * min(members * size, GPU_BLOCK_FLOATS)  # the members, rearranged, and padded


class Population(Protocol):
    """It is made from arrays or tensors. What it gives is NumPy's on the host, and tensors on a GPU."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Array]:
        """The rows."""

    def part(self, start: int, stop: int) -> "Population":
        """Those members alone."""

    def to(self, device: str) -> "Population":
        """The same members, bit for bit, on that device."""

    def rows(self, threads: int = 1) -> Array:
        """The float32 parameters, one member a row. Ask a `part` when the whole may be large."""

    def seed_groups(self) -> Array:
        """A number for each member. Members with the same number play the same episodes."""


@varying("members")
@dataclass
class DensePopulation:
    members: Array
    dtype: str = "float32"  # of its rows. Only a bare vector's may be wider.
    groups: Array = None  # on the host, if the members do not all play the same episodes

    def __post_init__(self) -> None:
        self.members = native(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def __iter__(self) -> Iterator[Array]:
        return iter(self.rows())

    def part(self, start: int, stop: int) -> "DensePopulation":
        groups = None if self.groups is None else self.groups[start:stop]
        return replace(self, members=self.members[start:stop], groups=groups)

    def to(self, device: str) -> "DensePopulation":
        return replace(self, members=placed(self.members, device))

    def rows(self, threads: int = 1) -> Array:
        return cast(self.members, self.dtype).ravel().reshape(self.members.shape)  # ravel makes it contiguous

    def seed_groups(self) -> Array:
        if self.groups is not None:
            return placed(self.groups, device_of(self.members))
        xp = library_of(self.members)
        return xp.zeros(len(self), dtype=xp.int64, device=self.members.device)


@varying("centre", "sigma", "noise")
@dataclass
class MirroredPopulation:
    """Member 2i is centre + σ·zᵢ, and member 2i + 1 is centre − σ·zᵢ."""

    centre: Array
    sigma: float | Array  # one for all parameters, or one each
    noise: Noise
    indices: range

    def __post_init__(self) -> None:
        self.centre, self.sigma = native(self.centre), native(self.sigma)

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Array]:
        return iter(self.rows())

    def part(self, start: int, stop: int) -> "MirroredPopulation":
        return replace(self, indices=self.indices[start:stop])

    def to(self, device: str) -> "MirroredPopulation":
        sigma = self.sigma if isinstance(self.sigma, float | int) else placed(self.sigma, device)
        return replace(self, centre=placed(self.centre, device), sigma=sigma)

    def rows(self, threads: int = 1) -> Array:
        device, xp = device_of(self.centre), library_of(self.centre)
        size, first_pair = len(self.centre), self.indices.start // 2
        pairs = xp.empty(((self.indices.stop + 1) // 2 - first_pair, 2, size), dtype=xp.float32, device=device)
        chunk, threads = chunking(size, threads, device)

        def fill(start: int, stop: int) -> None:
            for at in range(start, stop, chunk):
                end = min(at + chunk, stop)
                steps = self.noise.directions(first_pair + at, first_pair + end, size, device)
                steps *= self.sigma
                xp.add(self.centre, steps, out=pairs[at:end, 0])
                xp.subtract(self.centre, steps, out=pairs[at:end, 1])

        split_over_threads(fill, len(pairs), min(threads, len(pairs) // chunk))
        return pairs.reshape(-1, size)[self.indices.start % 2 :][: len(self)]

    def seed_groups(self) -> Array:
        return library_of(self.centre).arange(self.indices.start, self.indices.stop, device=self.centre.device) // 2
