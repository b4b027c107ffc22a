"""The evolution strategy of Salimans et al. 2017: mirrored noise, centred ranks, any optimizer."""

from typing import Any, Literal

import torch
from torch import Tensor
from torch.optim import Optimizer

from evorun.compute.arrays import Array
from evorun.compute.graphs import Replayer
from evorun.config.options import EvenCount, Sigma, Whole, checked
from evorun.optim import AdamDelta
from evorun.optim.ranger import with_average_if_kept
from evorun.populations import Noise, TableNoise
from evorun.populations.noise import weighted_sum
from evorun.strategies.base import Fitness, Model
from evorun.strategies.mirrored import MirroredStrategy
from evorun.strategies.shaping import centered_ranks
from evorun.support.keys import derive_key


class ES(MirroredStrategy):
    """`optimizer` is any torch optimizer over the model's parameters. It steps once a generation."""

    supports_gpu = True

    @checked
    def __init__(
        self,
        model: Model,
        optimizer: Optimizer | None = None,
        population: EvenCount = 64,
        sigma: Sigma = 0.1,
        noise: Literal["gaussian", "table"] = "gaussian",
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, population, sigma, seed)
        optimizer = self._usual_optimizer() if optimizer is None else optimizer
        optimized = {id(parameter) for group in optimizer.param_groups for parameter in group["params"]}
        if not optimized.issuperset(map(id, self.layout.parameters)):
            raise ValueError("the optimizer must hold all of the model's trainable parameters")
        self.optimizer, self._noise_kind, self._replayer = optimizer, noise, Replayer()

    def _usual_optimizer(self) -> Optimizer:
        """For when none is given. Its rate stands to sigma as in the presets."""
        return AdamDelta(self.layout.parameters, lr=0.3 * self.sigma)

    def _noise(self, purpose: str = "noise") -> Noise:
        if self._noise_kind == "table":
            return TableNoise(derive_key(self.seed, purpose, self.generation), derive_key(self.seed, "table"))
        return super()._noise(purpose)

    def _direction_weights(self, fitness: Fitness, sigma: float) -> Fitness:
        """How much each direction zᵢ counts in the estimate of the fitness's gradient."""
        plus, minus = centered_ranks(fitness).reshape(-1, 2).T
        return (plus - minus) / (self.population * sigma)

    def _learn(self, fitness: Fitness) -> None:
        self._descend(self._gradient(fitness))

    def _gradient(self, fitness: Fitness) -> Tensor:
        """Of the loss, which is minus the fitness."""

        def estimate(fitness: Fitness, noise: Noise, sigma: float) -> Array:
            return weighted_sum(noise, -self._direction_weights(fitness, sigma), self.layout.size, self.threads)

        return torch.as_tensor(self._replayer.call(estimate, fitness, self._noise(), self.sigma))

    def _descend(self, gradient: Tensor) -> None:
        for parameter, part in zip(self.layout.parameters, self.layout.split(gradient), strict=True):
            parameter.grad = part.to(parameter)
        self.gradient = gradient
        self.optimizer.step()

    def solution(self) -> Tensor:
        """The centre, or its running mean when the optimizer keeps one."""
        with with_average_if_kept(self.optimizer):
            return self.layout.read()

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "optimizer": self.optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.optimizer.load_state_dict(state["optimizer"])

    @classmethod
    def vectors_needed(cls, population: int) -> int:
        return 24  # the model and the optimizer's state: live, and while being saved
