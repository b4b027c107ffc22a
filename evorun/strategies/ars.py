"""Augmented random search, version V2-t (Mania et al. 2018)."""

import math
from typing import Literal

from torch import nn
from torch.optim import Optimizer

from evorun.compute.arrays import library_of, one_if_zero
from evorun.config.options import EvenCount, Fraction, Sigma, Whole, checked
from evorun.strategies.base import Fitness
from evorun.strategies.es import ES
from evorun.strategies.shaping import best_first


class ARS(ES):
    """ES that learns from the returns of its best directions instead of from ranks. The paper's optimizer is SGD."""

    supports_gpu = True

    @checked
    def __init__(
        self,
        model: nn.Module,
        optimizer: Optimizer,
        population: EvenCount = 64,
        sigma: Sigma = 0.03,
        top_fraction: Fraction = 0.5,
        noise: Literal["gaussian", "table"] = "gaussian",
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, optimizer, population, sigma, noise, seed)
        self._top = max(1, round(top_fraction * population / 2))

    def _direction_weights(self, fitness: Fitness) -> Fitness:
        xp = library_of(fitness)
        finite = xp.isfinite(fitness)
        pairs = xp.where(finite, fitness, xp.where(finite, fitness, math.inf).min()).reshape(-1, 2)
        top = best_first(xp.amax(pairs, axis=1))[: self._top]
        kept = pairs[top] / one_if_zero(abs(pairs[top]).max())  # so that no square overflows
        weights = xp.zeros_like(pairs[:, 0])
        weights[top] = (kept[:, 0] - kept[:, 1]) / (self._top * one_if_zero(xp.std(kept, correction=0)))
        return weights
