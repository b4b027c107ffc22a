"""A genetic algorithm: elites, tournaments, MLP crossover and Gaussian mutation."""

from typing import Annotated

import torch

from evorun.config.options import Count, Fraction, NonNegative, Plural, Positive, Whole, checked, sized
from evorun.populations import DensePopulation
from evorun.strategies.base import Fitness, Model, Strategy
from evorun.strategies.crossover import mlp_crossover
from evorun.strategies.shaping import best_first
from evorun.support.keys import derive_key


class GA(Strategy):
    """The first members are the model, and copies of it with noise of `initial_sigma`.

    After `tell`, the model holds that generation's fittest member.
    """

    supports_gpu = True
    keeps_members = True
    _saved_tensors = ("members",)

    @checked
    def __init__(
        self,
        model: Model,
        population: Plural = 64,
        sigma: Positive = 0.1,
        initial_sigma: NonNegative = 0.5,
        elite_fraction: Fraction = 0.1,
        tournament_size: Annotated[Count, sized(10_000)] = 3,
        crossover_fraction: Fraction = 0.1,
        mutation_fraction: Fraction = 0.2,
        seed: Whole = 0,
    ) -> None:
        super().__init__(model, population, sigma, seed)
        self._elites = min(max(1, round(elite_fraction * population)), population - 1)
        self._tournament_size = tournament_size
        self._crossover_fraction, self._mutation_fraction = crossover_fraction, mutation_fraction
        self._members = self._gaussian(population, "first members").mul_(initial_sigma)
        self._members[0].zero_()
        self._members += self.layout.read()

    def ask(self) -> DensePopulation:
        return DensePopulation(self._members)

    def admit(self, parameters: torch.Tensor) -> None:
        """A stranger takes the place of the last child, and so one of those that the weakest members have left."""
        self._members[-1] = parameters

    def _learn(self, fitness: Fitness) -> None:
        generator = torch.Generator(self.device).manual_seed(derive_key(self.seed, "breeding", self.generation))
        # Stable, so that an elite keeps its place until another member really beats it.
        ranking = best_first(fitness)
        wanted = self.population - self._elites
        tournaments = (wanted + wanted % 2, self._tournament_size)
        entrants = torch.randint(self.population, tournaments, generator=generator, device=self.device)
        parents = self._members[ranking[entrants.amin(dim=1)]]
        children = mlp_crossover(parents, self.model, self._crossover_fraction, generator)[:wanted]

        mutated = torch.rand(children.shape, generator=generator, device=self.device) < self._mutation_fraction
        children.addcmul_(mutated, self._gaussian(wanted, "mutation"), value=self.sigma)
        self._members = torch.cat([self._members[ranking[: self._elites]], children])
        self.layout.write(self._members[0])

    @classmethod
    def vectors_needed(cls, population: int) -> int:
        return 6 * population  # members, parents, children and noise
