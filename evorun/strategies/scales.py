"""What PGPE and SNES share: mirrored sampling with a sigma for each parameter."""

from typing import Any

import numpy as np
import torch
from torch import nn

from evorun.compute.arrays import Array, placed
from evorun.populations import GaussianNoise, MirroredPopulation
from evorun.strategies.base import Strategy
from evorun.support.keys import derive_key

_SCALE_RANGE = (1e-12, 1e12)  # so that an endless run stays finite


class ScaledStrategy(Strategy):
    """Parameter i is explored with `sigma * scales[i]`."""

    def __init__(self, model: nn.Module, population: int, sigma: float, seed: int) -> None:
        super().__init__(model, population, sigma, seed)
        self._scales = placed(np.ones(self.layout.size, np.float32), self.device)

    @property
    def spread(self) -> float:
        return self.sigma * float(self._scales.mean())

    def _scaled_population(self) -> MirroredPopulation:
        centre = placed(self.layout.read(), self.device)
        noise = GaussianNoise(derive_key(self.seed, "noise", self.generation))
        return MirroredPopulation(centre, self.sigma * self._scales, noise, range(self.population))

    def _rescale(self, factors: Array) -> None:
        self._scales = (self._scales * factors).clip(*_SCALE_RANGE)

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "scales": torch.as_tensor(self._scales)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._scales = placed(state["scales"], self.device)
