"""Separable natural evolution strategies (Schaul et al. 2011), with mirrored sampling."""

import math

import numpy as np
import torch
from torch import nn

from evorun.compute.arrays import library_of, placed
from evorun.config.options import EvenCount, NonNegative, Sigma, Whole, checked
from evorun.populations import MirroredPopulation
from evorun.populations.noise import weighted_sum
from evorun.strategies.base import Fitness
from evorun.strategies.scales import ScaledStrategy
from evorun.strategies.shaping import by_rank


class SNES(ScaledStrategy):
    """`sigma_lr` is the paper's, for this size, unless given."""

    supports_gpu = True

    @checked
    def __init__(
        self,
        model: nn.Module,
        population: EvenCount = 64,
        sigma: Sigma = 0.1,
        centre_lr: NonNegative = 1.0,
        sigma_lr: NonNegative | None = None,
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, population, sigma, seed)
        size = self.layout.size
        self._centre_lr = centre_lr
        self._sigma_lr = (3 + math.log(size)) / (5 * math.sqrt(size)) if sigma_lr is None else sigma_lr
        shares = np.maximum(0, math.log(population / 2 + 1) - np.log(np.arange(population, 0, -1)))
        utilities = shares / shares.sum() - 1 / population  # worst first; they sum to zero
        self._running_utility = placed(np.append(0, utilities.cumsum()), self.device)

    def ask(self) -> MirroredPopulation:
        return self._scaled_population()

    def _learn(self, fitness: Fitness) -> None:
        population, size = self.ask(), self.layout.size
        plus, minus = by_rank(fitness, self._running_utility).reshape(-1, 2).T
        ascent = weighted_sum(population.noise, plus - minus, size, self.threads)
        widening = weighted_sum(population.noise, plus + minus, size, self.threads, squared=True)
        self.layout.write(torch.as_tensor(population.centre + self._centre_lr * population.sigma * ascent))
        self._rescale(library_of(widening).exp(self._sigma_lr / 2 * widening))

    @classmethod
    def vectors_needed(cls, population: int) -> int:
        return 16
