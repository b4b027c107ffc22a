"""Running mean and variance of observations. A `Normalizer` never changes; merging makes a new one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

CLIP = 10.0  # standard deviations
_CONSTANT_BELOW = 1e-6  # of the mean's size: float32 cannot tell less from rounding


@dataclass(frozen=True)
class Normalizer:
    count: int
    mean: NDArray[np.float64]
    variance: NDArray[np.float64]

    @classmethod
    def empty(cls, size: int) -> "Normalizer":
        return cls(0, np.zeros(size), np.zeros(size))

    @cached_property
    def shift(self) -> NDArray[np.float32]:
        return self.mean.astype(np.float32)

    @cached_property
    def scale(self) -> NDArray[np.float32]:
        """One over the standard deviation, or 1 for a feature that has not varied."""
        std = np.sqrt(self.variance)
        varies = std > np.maximum(_CONSTANT_BELOW * np.abs(self.mean), 1e-30)
        return (1 / np.where(varies, std, 1.0)).astype(np.float32)

    def merged(self, lengths: NDArray[np.int64], sums: NDArray[np.float64], usable: NDArray[np.bool]) -> "Normalizer":
        """Add the `usable` episodes (Chan et al. 1979), less those that saw a non-finite observation.

        `sums[episode]` holds the sums of (observation − shift), then the sums of its squares.
        """
        with np.errstate(invalid="ignore"):
            total = sums.sum(axis=0)
        if not (usable.all() and np.isfinite(total).all()):
            kept = usable & np.isfinite(sums).all(axis=1)
            lengths, total = lengths[kept], sums[kept].sum(axis=0)
        added = int(lengths.sum())
        if added == 0:
            return self
        offset, square = total.reshape(2, -1) / added
        share, gap = added / (self.count + added), self.shift + offset - self.mean
        spread = np.maximum(square - offset**2, 0.0)
        variance = (1 - share) * self.variance + share * spread + share * (1 - share) * gap**2
        return Normalizer(self.count + added, self.mean + share * gap, variance)
