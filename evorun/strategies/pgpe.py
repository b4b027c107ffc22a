"""PGPE with symmetric sampling (Sehnke et al. 2010): ES that also learns a sigma for each parameter."""

from torch import nn
from torch.optim import Optimizer

from evorun.config.options import Decay, EvenCount, NonNegative, Sigma, Whole, checked
from evorun.populations import MirroredPopulation
from evorun.populations.noise import weighted_sum
from evorun.strategies.base import Fitness
from evorun.strategies.es import ES
from evorun.strategies.scales import ScaledStrategy
from evorun.strategies.shaping import centered_ranks


class PGPE(ES, ScaledStrategy):
    """The usual optimizer is ClipUp."""

    supports_gpu = True

    @checked
    def __init__(
        self,
        model: nn.Module,
        optimizer: Optimizer,
        population: EvenCount = 64,
        sigma: Sigma = 0.1,
        sigma_lr: NonNegative = 0.1,
        max_sigma_change: Decay = 0.2,
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, optimizer, population, sigma, "gaussian", seed)
        self._sigma_lr, self._max_change = sigma_lr, max_sigma_change

    def ask(self) -> MirroredPopulation:
        return self._scaled_population()

    def _learn(self, fitness: Fitness) -> None:
        self._descend(self._gradient(fitness) * self._scales)  # the paper weighs the perturbations σz, not z
        # Ranks sum to zero, which is the paper's baseline, and removes the 1 from z² − 1.
        pair_utility = centered_ranks(fitness).reshape(-1, 2).mean(axis=1) / (self.population / 2)
        widening = weighted_sum(self._noise(), pair_utility, self.layout.size, self.threads, squared=True)
        self._rescale(1 + (self._sigma_lr * widening).clip(-self._max_change, self._max_change))
