"""CMA-ES. Equation numbers are those of Hansen's tutorial (2016); the separable form is Ros and Hansen's (2008)."""

import math
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from evorun.compute.arrays import Array, cast, library, native, placed
from evorun.compute.memory import require_memory
from evorun.config.options import Count, Flag, Sigma, Whole, checked
from evorun.populations import DensePopulation
from evorun.strategies.base import Fitness, Model, Strategy
from evorun.strategies.point import Point
from evorun.strategies.shaping import best_first

_STEP_RANGE = (1e-20, 1e10)  # keeps a run with nothing left to learn finite
_MATRICES_HELD = 8  # the covariance and its eigenvectors: live, in workspace, and while saved
_STATE = ("mean", "step_factor", "step_path", "shape_path", "covariance", "axes", "lengths")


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
        self.weights, self.weight_sum = placed(weights, device), float(weights.sum())
        self.positive, self.parents = self.weights.clip(min=0), int((weights >= 0).sum())
        self.usual_length = math.sqrt(size) * (1 - 1 / (4 * size) + 1 / (21 * size**2))  # E‖N(0, I)‖


class CMAES(Strategy):
    """The step size is `sigma` times an adapted factor. `separable` keeps only the covariance's diagonal.

    On the host it works mostly in NumPy: a small generation is some seventy operations, and torch's take twice as long.
    """

    supports_gpu = True

    @checked
    def __init__(
        self,
        model: Model,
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
        # A bare vector keeps its precision, which converging on a minimum needs.
        first = self.layout.parameters[0].detach()
        start = first if isinstance(self.model, Point) and first.dtype == torch.float64 else self.layout.read()
        self._dtype, self._mean = str(start.dtype).removeprefix("torch."), native(start.to(torch.float64, copy=True))
        xp, ones = library(self.device), 0 * self._mean + 1
        self._step_factor, self._step_path, self._shape_path = ones[0] * 1, 0 * ones, 0 * ones
        self._covariance = ones if separable else xp.diag(ones)
        self._axes, self._lengths = None if separable else xp.diag(ones), ones  # B and D, where C = B·D²·Bᵀ
        self._drawn: tuple[Array, Array] | None = None

    @property
    def spread(self) -> float:
        return self.sigma * float(self._step_factor * self._lengths.mean())

    def _along_axes(self, rows: Array) -> Array:
        return rows if self._axes is None else _product(rows, self._axes.T)

    def _sample(self) -> tuple[Array, Array]:
        """This generation's standard noise, and the steps that it gives."""
        if self._drawn is None:
            noise = cast(self._noise().directions(0, self.population, self.layout.size, self.device), "float64")
            self._drawn = noise, self._along_axes(noise * self._lengths)  # (39)
        return self._drawn

    def ask(self) -> DensePopulation:
        _, steps = self._sample()
        return DensePopulation(cast(self._mean + self.sigma * self._step_factor * steps, self._dtype), self._dtype)

    def _learn(self, fitness: Fitness) -> None:
        rates, size, xp = self._rates, self.layout.size, library(self.device)
        order, (noise, steps), self._drawn = native(best_first(fitness)), self._sample(), None
        noise, steps = noise[order], steps[order]
        mean_step = _product(rates.positive, steps)
        self._mean = self._mean + self.sigma * self._step_factor * mean_step  # (42)
        self.layout.write(torch.as_tensor(self._mean))

        whitened = self._along_axes(_product(rates.positive, noise))
        self._step_path = _cumulated(self._step_path, whitened, rates.step_path, rates.mass)
        length = (self._step_path * self._step_path).sum() ** 0.5 / rates.usual_length
        growth = xp.exp(_within(rates.step_path / rates.damping * (length - 1), -math.inf, 1))  # (44)
        self._step_factor = _within(self._step_factor * growth, *_STEP_RANGE)
        warmth = math.sqrt(1 - (1 - rates.step_path) ** (2 * self.generation + 2))
        steady = cast(length / warmth < 1.4 + 2 / (size + 1), "float64")  # h_σ
        self._shape_path = _cumulated(self._shape_path, steady * mean_step, rates.shape_path, rates.mass)
        self._adapt_covariance(noise, steps, steady)

    def _adapt_covariance(self, noise: Array, steps: Array, steady: Array) -> None:
        rates, size, xp = self._rates, self.layout.size, library(self.device)
        weights, worse = rates.rank_mu * rates.weights, noise[rates.parents :]
        weights[rates.parents :] *= size / (worse * worse).sum(1)  # (46)
        lost = (1 - steady) * (rates.shape_path * (2 - rates.shape_path))
        kept = 1 + rates.rank_one * (lost - 1) - rates.rank_mu * rates.weight_sum
        rows = xp.concatenate([self._shape_path[None], steps])
        weighted = xp.concatenate([rates.rank_one * self._shape_path[None], weights[:, None] * steps])
        news = (weighted * rows).sum(0) if self._separable else _product(weighted.T, rows)
        news += kept * self._covariance  # (47)
        self._covariance = news

        # The decomposition takes n³ steps, and can wait until the covariance has changed enough (section B.2).
        if self._separable:
            variances = self._covariance
        elif self.generation % max(1, int(0.5 / (size * (rates.rank_one + rates.rank_mu)))) == 0:
            variances, self._axes = map(native, torch.linalg.eigh(torch.as_tensor(self._covariance)))
        else:
            return
        self._lengths = xp.sqrt(xp.maximum(variances, _within(1e-14 * variances.max(), 1e-60, math.inf)))

    def solution(self) -> Tensor:
        return torch.as_tensor(self._mean).clone() if self._dtype == "float64" else super().solution()

    def state_dict(self) -> dict[str, Any]:
        own = {name: getattr(self, f"_{name}") for name in _STATE}
        return super().state_dict() | {
            name: None if part is None else torch.as_tensor(part) for name, part in own.items()
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._drawn = None
        for name in _STATE:
            setattr(self, f"_{name}", None if state[name] is None else native(state[name].to(self.device, copy=True)))

    @classmethod
    def vectors_needed(cls, population: int) -> int:
        return 14 * population


def _product(left: Array, right: Array) -> Array:
    """torch's, since NumPy's rounds by the number of its threads."""
    return left @ right if isinstance(left, Tensor) else (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()


def _within(number: Array, low: float, high: float) -> Array:
    """NumPy's `clip` takes as long as a small matrix product."""
    return number.clamp(low, high) if isinstance(number, Tensor) else np.float64(min(max(number, low), high))


def _cumulated(path: Array, step: Array, rate: float, mass: float) -> Array:
    """(43) and (45)"""
    return (1 - rate) * path + math.sqrt(rate * (2 - rate) * mass) * step
