"""Augmented random search, version V2-t (Mania et al. 2018)."""

from typing import Literal

import numpy as np
from torch import nn
from torch.optim import Optimizer

from evorun.strategies.base import Fitness
from evorun.strategies.es import ES
from evorun.support.options import EvenCount, Fraction, Positive, Whole, checked


class ARS(ES):
    """ES that learns from the returns of its best directions instead of from ranks. The paper's optimizer is SGD."""

    @checked
    def __init__(
        self,
        model: nn.Module,
        optimizer: Optimizer,
        population: EvenCount = 64,
        sigma: Positive = 0.03,
        top_fraction: Fraction = 0.5,
        noise: Literal["gaussian", "table"] = "gaussian",
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, optimizer, population, sigma, noise, seed)
        self._top = max(1, round(top_fraction * population / 2))

    def _direction_weights(self, fitness: Fitness) -> Fitness:
        finite = np.isfinite(fitness)
        pairs = np.where(finite, fitness, fitness[finite].min()).reshape(-1, 2)
        top = np.argsort(-pairs.max(axis=1), kind="stable")[: self._top]
        kept = pairs[top] / (np.abs(pairs[top]).max() or 1.0)  # so that no square overflows
        weights = np.zeros(len(pairs))
        if (spread := kept.std()) > 0:
            weights[top] = (kept[:, 0] - kept[:, 1]) / (self._top * spread)
        return weights
