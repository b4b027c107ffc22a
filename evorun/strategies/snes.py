"""Separable natural evolution strategies (Schaul et al. 2011), with mirrored sampling."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from evorun.populations import GaussianNoise, MirroredPopulation
from evorun.populations.noise import weighted_sum
from evorun.strategies.base import SCALE_RANGE, Fitness, Strategy
from evorun.strategies.shaping import by_rank
from evorun.support.keys import derive_key
from evorun.support.options import EvenCount, NonNegative, Positive, Whole, checked


class SNES(Strategy):
    """Parameter i is explored with `sigma * scales[i]`. `sigma_lr` is the paper's, for this size, unless given."""

    @checked
    def __init__(
        self,
        model: nn.Module,
        population: EvenCount = 64,
        sigma: Positive = 0.1,
        centre_lr: NonNegative = 1.0,
        sigma_lr: NonNegative | None = None,
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, population, sigma, seed)
        size = self.layout.size
        self._centre_lr = centre_lr
        self._sigma_lr = (3 + math.log(size)) / (5 * math.sqrt(size)) if sigma_lr is None else sigma_lr
        self._scales = np.ones(size, np.float32)
        shares = np.maximum(0, math.log(population / 2 + 1) - np.log(np.arange(population, 0, -1)))
        self._utilities = shares / shares.sum() - 1 / population  # worst first; they sum to zero

    @property
    def spread(self) -> float:
        return self.sigma * float(self._scales.mean())

    def ask(self) -> MirroredPopulation:
        noise = GaussianNoise(derive_key(self.seed, "noise", self.generation))
        return MirroredPopulation(self.layout.read().numpy(), self.sigma * self._scales, noise, range(self.population))

    def _learn(self, fitness: Fitness) -> None:
        population, size = self.ask(), self.layout.size
        plus, minus = by_rank(fitness, self._utilities).reshape(-1, 2).T
        ascent = weighted_sum(population.noise, plus - minus, size, self.threads)
        widening = weighted_sum(population.noise, plus + minus, size, self.threads, squared=True)
        self.layout.write(torch.from_numpy(population.centre + self._centre_lr * population.sigma * ascent))
        self._scales = np.clip(self._scales * np.exp(self._sigma_lr / 2 * widening), *SCALE_RANGE)

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "scales": torch.from_numpy(self._scales)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._scales = state["scales"].numpy()

    @classmethod
    def vectors_needed(cls, population: int) -> int:
        return 16
