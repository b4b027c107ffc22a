"""The evolution strategy of Salimans et al. 2017: mirrored noise, centred ranks, any optimizer."""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from evorun.compute.arrays import Array, placed
from evorun.config.options import EvenCount, Sigma, Whole, checked
from evorun.optim.ranger import with_average_if_kept
from evorun.populations import GaussianNoise, MirroredPopulation, Noise, TableNoise
from evorun.populations.noise import weighted_sum
from evorun.strategies.base import Fitness, Strategy
from evorun.strategies.shaping import centered_ranks
from evorun.support.keys import derive_key


class ES(Strategy):
    """`optimizer` is any torch optimizer over the model's parameters. It steps once a generation."""

    supports_gpu = True

    @checked
    def __init__(
        self,
        model: nn.Module,
        optimizer: Optimizer,
        population: EvenCount = 64,
        sigma: Sigma = 0.1,
        noise: Literal["gaussian", "table"] = "gaussian",
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, population, sigma, seed)
        optimized = {id(parameter) for group in optimizer.param_groups for parameter in group["params"]}
        if not optimized.issuperset(map(id, self.layout.parameters)):
            raise ValueError("the optimizer must hold all of the model's trainable parameters")
        self.optimizer, self._noise_kind = optimizer, noise

    def ask(self) -> MirroredPopulation:
        centre = placed(self.layout.read(), self.device)
        return MirroredPopulation(centre, self.sigma, self._noise(), range(self.population))

    def _noise(self) -> Noise:
        key = derive_key(self.seed, "noise", self.generation)
        if self._noise_kind == "table":
            return TableNoise(key, derive_key(self.seed, "table"))
        return GaussianNoise(key)

    def _direction_weights(self, fitness: Fitness) -> Fitness:
        """How much each direction zᵢ counts in the estimate of the fitness's gradient."""
        utility = centered_ranks(fitness)
        return (utility[0::2] - utility[1::2]) / (self.population * self.sigma)

    def _gradient(self, fitness: Fitness) -> Array:
        return weighted_sum(self._noise(), -self._direction_weights(fitness), self.layout.size, self.threads)

    def _learn(self, fitness: Fitness) -> None:
        self._descend(self._gradient(fitness))

    def _descend(self, gradient: Array) -> None:
        for parameter, part in zip(self.layout.parameters, self.layout.split(torch.as_tensor(gradient)), strict=True):
            parameter.grad = part.to(parameter)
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
        return 32  # the model and the optimizer's state: live, in the best snapshot, and while being saved
