"""CMA-ES. Equation numbers are those of Hansen's tutorial (2016); the separable form is Ros and Hansen's (2008)."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from evorun.compute.memory import require_memory
from evorun.config.options import Count, Flag, Sigma, Whole, checked
from evorun.populations import DensePopulation
from evorun.strategies.base import Fitness, Strategy
from evorun.strategies.shaping import best_first

_STEP_RANGE = (1e-20, 1e10)  # keeps a run with nothing left to learn finite
_MATRICES_HELD = 12  # the covariance and its eigenvectors: live, in the best snapshot, in workspace, and while saved


class _Rates:
    """The default parameters (table 1). The full form also learns from the worse half, by negative weights."""

    def __init__(self, size: int, population: int, separable: bool, device: str) -> None:
        raw = math.log((population + 1) / 2) - torch.arange(1, population + 1).double().log()  # (49)
        good, bad = raw.clamp(min=0), raw.clamp(max=0)
        self.mass = mass = float(good.sum() ** 2 / good.square().sum())  # μ_eff
        self.step_path = (mass + 2) / (size + mass + 5)  # (55)
        self.damping = 1 + 2 * max(0, math.sqrt((mass - 1) / (size + 1)) - 1) + self.step_path
        self.shape_path = (4 + mass / size) / (size + 4 + 2 * mass / size)  # (56)
        speed_up = (size + 2) / 3 if separable else 1  # a diagonal has fewer entries to learn
        self.rank_one = min(0.5, speed_up * 2 / ((size + 1.3) ** 2 + mass))  # (57)
        self.rank_mu = min(1 - self.rank_one, speed_up * 2 * (mass - 2 + 1 / mass) / ((size + 2) ** 2 + mass))  # (58)
        negative_total = min(  # (50) to (52)
            1 + self.rank_one / self.rank_mu,
            1 + 2 * float(bad.sum() ** 2 / bad.square().sum()) / (mass + 2),
            (1 - self.rank_one - self.rank_mu) / (size * self.rank_mu),
        )
        weights = good / good.sum() - (0 if separable else negative_total) * bad / bad.sum()  # (53)
        self.weights, self.weight_sum = weights.to(device), float(weights.sum())
        self.usual_length = math.sqrt(size) * (1 - 1 / (4 * size) + 1 / (21 * size**2))  # E‖N(0, I)‖


class CMAES(Strategy):
    """The step size is `sigma` times an adapted factor. `separable` keeps only the covariance's diagonal."""

    supports_gpu = True
    _saved_tensors = ("mean", "step_factor", "step_path", "shape_path", "covariance", "axes", "lengths")

    @checked
    def __init__(
        self,
        model: nn.Module,
        population: Annotated[Count, Field(ge=4)] = 64,
        sigma: Sigma = 0.1,
        separable: Flag = False,
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, population, sigma, seed)
        size = self.layout.size
        if not separable:
            require_memory([("the policy, or set strategy.separable=true", _MATRICES_HELD * 8 * size**2)], self.device)
        self._separable, self._rates = separable, _Rates(size, population, separable, self.device)
        ones = torch.ones(size, dtype=torch.float64, device=self.device)
        self._mean, self._step_factor = self.layout.read().double(), ones.new_ones(())
        self._step_path, self._shape_path = 0 * ones, 0 * ones
        self._covariance = ones if separable else ones.diag()
        self._axes, self._lengths = None if separable else ones.diag(), ones  # B and D, where C = B·D²·Bᵀ

    @property
    def spread(self) -> float:
        return self.sigma * float(self._step_factor * self._lengths.mean())

    def _along_axes(self, rows: Tensor) -> Tensor:
        return rows if self._axes is None else rows @ self._axes.T

    def ask(self) -> DensePopulation:
        steps = self._along_axes(self._gaussian(self.population).double() * self._lengths)  # (39)
        return DensePopulation((self._mean + self.sigma * self._step_factor * steps).float())

    def _learn(self, fitness: Fitness) -> None:
        rates, size = self._rates, self.layout.size
        noise = self._gaussian(self.population).double()[best_first(fitness)]
        steps, positive = self._along_axes(noise * self._lengths), rates.weights.clamp(min=0)
        self._mean = self._mean + self.sigma * self._step_factor * (positive @ steps)  # (42)
        self.layout.write(self._mean)

        self._step_path = _cumulated(self._step_path, self._along_axes(positive @ noise), rates.step_path, rates.mass)
        length = self._step_path.norm() / rates.usual_length
        growth = (rates.step_path / rates.damping * (length - 1)).clamp(max=1).exp()  # (44)
        self._step_factor = (self._step_factor * growth).clamp(*_STEP_RANGE)
        warmth = math.sqrt(1 - (1 - rates.step_path) ** (2 * self.generation + 2))
        steady = (length / warmth < 1.4 + 2 / (size + 1)).double()  # h_σ
        self._shape_path = _cumulated(self._shape_path, steady * (positive @ steps), rates.shape_path, rates.mass)
        self._adapt_covariance(noise, steps, steady)

    def _adapt_covariance(self, noise: Tensor, steps: Tensor, steady: Tensor) -> None:
        rates, size = self._rates, self.layout.size
        weights = rates.weights.where(rates.weights >= 0, rates.weights * size / noise.square().sum(dim=1))  # (46)
        lost = (1 - steady) * rates.shape_path * (2 - rates.shape_path)
        kept = 1 + rates.rank_one * (lost - 1) - rates.rank_mu * rates.weight_sum
        rows = torch.cat([self._shape_path[None], steps])
        weighted = torch.cat([weights.new_full((1,), rates.rank_one), rates.rank_mu * weights])[:, None] * rows
        news = (weighted * rows).sum(dim=0) if self._separable else weighted.T @ rows
        self._covariance = kept * self._covariance + news  # (47)

        # The decomposition takes n³ steps, and can wait until the covariance has changed enough (section B.2).
        if self._separable:
            variances = self._covariance
        elif self.generation % max(1, int(0.5 / (size * (rates.rank_one + rates.rank_mu)))) == 0:
            variances, self._axes = torch.linalg.eigh(self._covariance)
        else:
            return
        self._lengths = variances.maximum(1e-14 * variances.max()).clamp(min=1e-60).sqrt()

    @classmethod
    def vectors_needed(cls, population: int) -> int:
        return 14 * population


def _cumulated(path: Tensor, step: Tensor, rate: float, mass: float) -> Tensor:
    """(43) and (45)"""
    return (1 - rate) * path + math.sqrt(rate * (2 - rate) * mass) * step
