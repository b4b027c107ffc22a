"""PGPE with symmetric sampling (Sehnke et al. 2010): ES that also learns a sigma for each parameter."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from evorun.populations import MirroredPopulation
from evorun.populations.noise import weighted_sum
from evorun.strategies.base import SCALE_RANGE, Fitness
from evorun.strategies.es import ES
from evorun.strategies.shaping import centered_ranks
from evorun.support.options import Decay, EvenCount, NonNegative, Positive, Whole, checked


class PGPE(ES):
    """Parameter i is explored with `sigma * scales[i]`. The usual optimizer is ClipUp."""

    @checked
    def __init__(
        self,
        model: nn.Module,
        optimizer: Optimizer,
        population: EvenCount = 64,
        sigma: Positive = 0.1,
        sigma_lr: NonNegative = 0.1,
        max_sigma_change: Decay = 0.2,
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, optimizer, population, sigma, "gaussian", seed)
        self._sigma_lr, self._max_change = sigma_lr, max_sigma_change
        self._scales = np.ones(self.layout.size, np.float32)

    @property
    def spread(self) -> float:
        return self.sigma * float(self._scales.mean())

    def ask(self) -> MirroredPopulation:
        centre = self.layout.read().numpy()
        return MirroredPopulation(centre, self.sigma * self._scales, self._noise(), range(self.population))

    def _learn(self, fitness: Fitness) -> None:
        self._descend(self._gradient(fitness) * self._scales)  # the paper weighs the perturbations σz, not z
        # Ranks sum to zero, which is the paper's baseline, and removes the 1 from z² − 1.
        pair_utility = centered_ranks(fitness).reshape(-1, 2).mean(axis=1) / (self.population / 2)
        widening = weighted_sum(self._noise(), pair_utility, self.layout.size, self.threads, squared=True)
        change = np.clip(self._sigma_lr * widening, -self._max_change, self._max_change)
        self._scales = np.clip(self._scales * (1 + change), *SCALE_RANGE)

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "scales": torch.from_numpy(self._scales)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._scales = state["scales"].numpy()
