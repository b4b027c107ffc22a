"""The contract that every strategy keeps."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from evorun.compute.arrays import Array, placed
from evorun.networks.layout import Layout
from evorun.populations import GaussianNoise, Noise, Population
from evorun.strategies.point import Point, as_module
from evorun.support.keys import derive_key

Fitness: TypeAlias = Array  # of float64: NumPy's on the host, and a tensor on a GPU
Model: TypeAlias = Any  # a torch module, or a vector to start from


class Strategy(ABC):
    """Evolves `model`'s trainable parameters in place: after `tell`, the model is the current answer.

    `ask` changes nothing, so a generation can be abandoned and asked for again. Ours are written in torch, on
    the model's device: `shaping` turns fitness into an order or weights, and populations are made from tensors.
    """

    threads = 1  # that `tell` may use; their number changes no result
    supports_gpu = False  # a run keeps the model on the host unless the class itself, not a base, sets this
    keeps_members = False  # whether members outlive a generation: a run then holds the normalizer still under them
    gradient: Tensor | None = None  # the last that an optimizer was given, for the metrics
    _saved_tensors: tuple[str, ...] = ()  # `state_dict` holds `self._NAME` for each

    def __init__(self, model: Model, population: int, sigma: float, seed: int) -> None:
        self.model, self.population, self.sigma, self.seed = as_module(model), population, sigma, seed
        self.layout = Layout(self.model)
        self.device, self.generation = self.layout.device, 0

    @property
    def spread(self) -> float:
        """The mean standard deviation of the search, for the metrics. `sigma` is a factor of it."""
        return self.sigma

    @abstractmethod
    def ask(self) -> Population:
        """This generation's members."""

    def tell(self, fitness: ArrayLike | Tensor) -> None:
        """Learn from one score for each member of `ask()`, in order. Non-finite scores rank last."""
        if isinstance(fitness, list | tuple):
            fitness = [score.item() if isinstance(score, Tensor) else score for score in fitness]
        # Widened first, since NumPy has no bfloat16.
        wide = fitness.detach().to(self.device).double() if isinstance(fitness, Tensor) else np.asarray(fitness, float)
        scores = placed(wide, self.device)
        if scores.shape != (self.population,):
            raise ValueError(f"expected {self.population} scores, one a member, but got shape {tuple(scores.shape)}")
        if not (abs(scores) < np.inf).any():  # on a GPU, half the launches of `isfinite`
            raise ValueError("every score is NaN or infinite, so there is nothing to learn from")
        self._learn(scores)
        self.generation += 1

    @abstractmethod
    def _learn(self, fitness: Fitness) -> None: ...

    def _noise(self, purpose: str = "noise") -> Noise:
        return GaussianNoise(derive_key(self.seed, purpose, self.generation))

    def _gaussian(self, rows: int, purpose: str = "noise") -> Tensor:
        """A number for each parameter in each row. They are the same throughout a generation."""
        return torch.as_tensor(self._noise(purpose).directions(0, rows, self.layout.size, self.device))

    def candidates(self, population: Population) -> Iterator[Any]:
        """One copy of the model, holding each member's parameters in turn; or in place of a vector, each member's."""
        if isinstance(self.model, Point):
            yield from population.rows()
            return
        candidate = copy.deepcopy(self.model)
        layout = Layout(candidate)
        candidate.requires_grad_(False)
        for index in range(len(population)):
            layout.write(torch.as_tensor(population.part(index, index + 1).rows()[0]))
            yield candidate

    def solution(self) -> Tensor:
        """The flat parameters to evaluate and export."""
        return self.layout.read()

    def state_dict(self) -> dict[str, Any]:
        """All that shapes later generations. As in torch, it may share memory with the live state."""
        own = {name: getattr(self, f"_{name}") for name in self._saved_tensors}
        return {"generation": self.generation, "sigma": self.sigma, "model": dict(self.model.state_dict()), **own}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.generation, self.sigma = state["generation"], state["sigma"]
        self.model.load_state_dict(state["model"])
        for name in self._saved_tensors:
            setattr(self, f"_{name}", None if state[name] is None else state[name].to(self.device, copy=True))

    @classmethod
    def vectors_needed(cls, population: int) -> int:
        """At most how many parameter vectors are in memory at once, to refuse a run that cannot fit."""
        return 8
