"""What the two back ends have in common."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from evorun.policies.normalizer import Normalizer
from evorun.populations import Population


class Seeds(NamedTuple):
    """Episode e of a member of seed group g has the seed `first + g * per_member + e`."""

    first: int
    per_member: int

    def offsets(self, population: Population) -> NDArray[np.int64]:
        return population.seed_groups()[:, None] * self.per_member + np.arange(self.per_member)


class Episodes(NamedTuple):
    """One entry an episode, in member order. `observation_sums` is as `Normalizer.merged` takes it."""

    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    survival_bonuses: NDArray[np.float64]
    observation_sums: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: "list[Episodes]") -> "Episodes":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def mean_return(self) -> float:
        with np.errstate(invalid="ignore", over="ignore"):
            return float(self.returns.mean())


class Rollouts(Protocol):
    name: str

    def start(self) -> None:
        """Compile or start workers now, so that no generation pays for it."""

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        """The result depends on the arguments alone: not on the workers, nor on earlier calls."""

    def memory_needed(self) -> int:
        """Bytes, apart from the population's and the episodes' own."""

    def close(self) -> None: ...
