"""PGPE with symmetric sampling (Sehnke et al. 2010): ES that also learns a sigma for each parameter."""

import torch
from torch.optim import Optimizer

from evorun.config.options import Decay, EvenCount, NonNegative, Sigma, Whole, checked
from evorun.optim import ClipUp
from evorun.strategies.base import Fitness, Model
from evorun.strategies.es import ES
from evorun.strategies.shaping import centered_ranks


class PGPE(ES):
    supports_gpu = True
    _saved_tensors = ("scales",)

    @checked
    def __init__(
        self,
        model: Model,
        optimizer: Optimizer | None = None,
        population: EvenCount = 64,
        sigma: Sigma = 0.1,
        sigma_lr: NonNegative = 0.1,
        max_sigma_change: Decay = 0.2,
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, optimizer, population, sigma, "gaussian", seed)
        self._sigma_lr, self._max_change = sigma_lr, max_sigma_change
        self._scales = torch.ones_like(self.layout.read())

    def _usual_optimizer(self) -> Optimizer:
        return ClipUp(self.layout.parameters, lr=0.6 * self.sigma)

    def _learn(self, fitness: Fitness) -> None:
        # The paper weighs the perturbations σz, and not z.
        self._descend(self._gradient(fitness) * self._scales)
        # Ranks sum to zero, which is the paper's baseline, and removes the 1 from z² − 1.
        pair_utility = centered_ranks(fitness).reshape(-1, 2).mean(1) / (self.population / 2)
        widening = self._sum_directions(pair_utility, squared=True)
        self._rescale(1 + (self._sigma_lr * widening).clip(-self._max_change, self._max_change))
