"""Separable natural evolution strategies (Schaul et al. 2011), with mirrored sampling."""

import math

import numpy as np
import torch

from evorun.config.options import EvenCount, NonNegative, Sigma, Whole, checked
from evorun.strategies.base import Fitness, Model
from evorun.strategies.mirrored import MirroredStrategy, exp
from evorun.strategies.shaping import by_rank


class SNES(MirroredStrategy):
    """`sigma_lr` is the paper's, for this size, unless given."""

    supports_gpu = True
    _saved_tensors = ("scales",)

    @checked
    def __init__(
        self,
        model: Model,
        population: EvenCount = 64,
        sigma: Sigma = 0.1,
        centre_lr: NonNegative = 1.0,
        sigma_lr: NonNegative | None = None,
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, population, sigma, seed)
        size = self.layout.size
        self._centre_lr, self._scales = centre_lr, torch.ones_like(self.layout.read())
        self._sigma_lr = (3 + math.log(size)) / (5 * math.sqrt(size)) if sigma_lr is None else sigma_lr
        shares = np.maximum(0, math.log(population / 2 + 1) - np.log(np.arange(population, 0, -1)))
        utilities = shares / shares.sum() - 1 / population  # worst first; they sum to zero
        self._running_utility = torch.as_tensor(np.append(0, utilities.cumsum()), device=self.device)

    def _learn(self, fitness: Fitness) -> None:
        plus, minus = by_rank(fitness, self._running_utility).reshape(-1, 2).T
        ascent, widening = self._sum_directions(plus - minus), self._sum_directions(plus + minus, squared=True)
        self.layout.write(self.layout.read() + self._centre_lr * (self.sigma * self._scales) * ascent)
        self._rescale(exp(self._sigma_lr / 2 * widening))

    @classmethod
    def vectors_needed(cls, population: int) -> int:
        return 16
