"""What ES, ARS, PGPE and SNES share: pairs of members on both sides of the model."""

from typing import Any

import torch
from torch import Tensor

from evorun.compute.arrays import library_of, native
from evorun.populations import MirroredPopulation
from evorun.populations.noise import weighted_sum
from evorun.strategies.base import Fitness, Strategy

_SCALE_RANGE = (1e-12, 1e12)  # so that an endless run stays finite


class MirroredStrategy(Strategy):
    """Pair i is the model ± `sigma`·`_scales`·zᵢ."""

    _scales: Any = 1.0  # or a tensor, with one for each parameter

    @property
    def spread(self) -> float:
        return self.sigma * float(native(self._scales).mean() if isinstance(self._scales, Tensor) else self._scales)

    def ask(self) -> MirroredPopulation:
        return MirroredPopulation(
            self.layout.values(), self.sigma * self._scales, self._noise(), range(self.population)
        )

    def _sum_directions(self, weights: Fitness, squared: bool = False) -> Tensor:
        return torch.as_tensor(weighted_sum(self._noise(), weights, self.layout.size, self.threads, squared))

    def _rescale(self, factors: Tensor) -> None:
        self._scales = (self._scales * factors).clip(*_SCALE_RANGE)


def exp(values: Tensor) -> Tensor:
    """NumPy's on the host. torch's rounds differently, and would take a resumed run off its course."""
    return torch.as_tensor(library_of(native(values)).exp(native(values)))
