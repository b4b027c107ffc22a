"""Augmented random search, version V2-t (Mania et al. 2018)."""

from typing import Literal

from torch.optim import Optimizer

from evorun.config.options import EvenCount, Fraction, Sigma, Whole, checked
from evorun.optim import SGD
from evorun.strategies.base import Fitness, Model
from evorun.strategies.es import ES
from evorun.strategies.shaping import top_differences


class ARS(ES):
    """ES that learns from the returns of its best directions instead of from ranks."""

    supports_gpu = True

    @checked
    def __init__(
        self,
        model: Model,
        optimizer: Optimizer | None = None,
        population: EvenCount = 64,
        sigma: Sigma = 0.03,
        top_fraction: Fraction = 0.5,
        noise: Literal["gaussian", "table"] = "gaussian",
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, optimizer, population, sigma, noise, seed)
        self._top = max(1, round(top_fraction * population / 2))

    def _usual_optimizer(self) -> Optimizer:
        return SGD(self.layout.parameters, lr=0.9 * self.sigma)

    def _direction_weights(self, fitness: Fitness, sigma: float) -> Fitness:
        return top_differences(fitness, self._top)
