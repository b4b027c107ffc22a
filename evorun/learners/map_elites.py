"""MAP-Elites: children of an archive's elites compete for the cells of their own behaviour."""

import math
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field

from evorun.compute import watching
from evorun.compute.arrays import HOST, Array
from evorun.config.options import Cells, Count, Fraction, NonNegative, Number, Range, Sigma, Whole, Words, sized
from evorun.environments.measures import chosen_measures
from evorun.learners.base import Setup, Step
from evorun.learners.episodic import EpisodicLearner, best_of, by_member
from evorun.networks.layout import Layout
from evorun.optim.fused import prepare_for
from evorun.policies.saved import pack_policy, unpack_normalizer
from evorun.populations import DensePopulation, GaussianNoise
from evorun.populations.noise import load_noise_kernel
from evorun.rollouts.interface import Episodes, Seeds
from evorun.strategies import ES
from evorun.strategies.archive import Archive, Members, iso_line, voronoi_centres
from evorun.strategies.crossover import mlp_crossover
from evorun.strategies.shaping import best_first
from evorun.support.errors import RunError, UsageError, suggestion
from evorun.support.keys import derive_key
from evorun.tasks.mujoco.gait import FOOT_CONTACT

_FINALISTS = 8  # the elites with the highest returns, among which validation picks the policy
_MOST_VORONOI_CELLS = 10_000  # placing them takes time by the square of their number


class MapElites(EpisodicLearner):
    """The learner of `strategy=map_elites`. docs/diversity.md describes its options."""

    ignores = ("schedule.lr.",)

    def __init__(
        self,
        run: Setup,
        measures: Annotated[Words, Field(min_length=1)],
        ranges: dict[str, Range | None],
        archive: Literal["auto", "grid", "voronoi"],
        cells: Cells,
        population: Count,
        sigma: NonNegative,
        line_sigma: NonNegative,
        initial_sigma: NonNegative,
        crossover_share: Fraction,
        crossover_fraction: Fraction,
        climbers: Annotated[Whole, Field(multiple_of=2), sized(1e8)],
        climbing_sigma: Sigma,
        retrials: Annotated[Whole, sized(10_000)],
        floor: Annotated[Number, Field(ge=-1e15, le=1e15)],
    ) -> None:
        super().__init__(run)
        self._population, self._retrials, self._floor = population, retrials, floor
        self._sigma, self._line_sigma, self._initial_sigma = sigma, line_sigma, initial_sigma
        self._crossovers, self._crossover_fraction = round(crossover_share * population / 2) * 2, crossover_fraction
        size, population = self._spec.network.size, population + (climbers and climbers + 1)
        children = (f"{self._size_setting} or strategy.population", 20 * population * size)
        elites = (f"{self._size_setting} or strategy.cells", math.prod(cells) * (16 * size + 100))
        self._require_memory(population, [], [children, elites])
        self._model = run.model(self._spec, HOST)
        self._first = Layout(self._model).values()
        self._climbers = ES(self._model, None, climbers, climbing_sigma, seed=run.config.seed) if climbers else None
        self._generation, self._validated = 0, -1  # the cell that validation has picked in this generation
        self._in_words = f"of {', '.join(measures)}, population {population:,}, {size:,} parameters"
        if run.begun:  # its checkpoint has the cells
            return
        try:
            self._names, bounds = self._found(measures, ranges)
            self._take(_archive_for(archive, cells, bounds, size))
        except BaseException:
            self.close()
            raise

    def _take(self, archive: Archive) -> None:
        self._archive, sides = archive, " × ".join(f"{side:,}" for side in archive.shape)
        self.description = f"{sides} {'cells' if archive.centres is None else 'Voronoi cells'} {self._in_words}"

    def _found(self, wanted: list[str], ranges: dict[str, Any]) -> tuple[list[str], Array]:
        """The single measures and their ranges. A whole episode is played, since some come only at its end."""
        player = self._real_rollouts if self.backend == "compiled" else self._rollouts
        seeds = self._seeds("training", 1)._replace(first=0)
        reported = list(player.play(DensePopulation(self._first[None]), seeds, self._normalizer).measures)
        for name in [*wanted, *(name for name in ranges if ranges[name])]:
            if not chosen_measures(name, reported):
                raise UsageError(
                    f"{self._config.env.id} has no measure {name}. "
                    + (f"It has {', '.join(reported)}." if reported else "It has none: put numbers in its info.")
                    + (f" {suggestion(name, reported)}" if reported and name not in wanted else "")
                )
        names = list(dict.fromkeys(single for name in wanted for single in chosen_measures(name, reported)))
        given = dict.fromkeys(chosen_measures(FOOT_CONTACT, reported), (0, 1))
        given |= {
            one: ranges[name] for name in sorted(ranges) if ranges[name] for one in chosen_measures(name, reported)
        }
        if empty := [name for name in names if name in given and given[name][0] == given[name][1]]:
            raise UsageError(f"strategy.ranges leaves {empty[0]} no width. Give two different ends.")
        return names, np.array([given.get(name, (math.nan, math.nan)) for name in names], float)

    def start(self) -> None:
        load_noise_kernel()
        prepare_for(self._climbers and self._climbers.optimizer)
        self._rollouts.start()

    def step(self) -> Step:
        generation, seeds = self._generation, self._seeds("training", self._config.rollout.episodes, self._generation)
        sigma = self._sigma * self._config.schedule.sigma.factor(generation)
        children = DensePopulation(np.vstack([self._children(sigma), *self._climbing()]))
        normalizer, fitting_steps = self._fitted_once(children, seeds) if generation == 0 else (self._normalizer, 0)
        episodes = self._play(children, seeds, normalizer).to(HOST)
        steps, metrics = self._metrics(self._judged(episodes, seeds)[1], len(children), seeds, generation)
        members, played = self._members(children.members, episodes, seeds), len(episodes.returns)
        climbed = members.fitness[self._population + 1 :]
        if self._retrials and len(hopefuls := self._archive.hopefuls(members)):
            # They enter with what they do on other seeds, or one lucky episode would hold a cell for ever.
            seeds, again = self._seeds("training", self._retrials, generation, 1), members.parameters[hopefuls]
            episodes = self._play(DensePopulation(again), seeds, normalizer).to(HOST)
            members, played = self._members(again, episodes, seeds), played + len(episodes.returns)
            steps += int(episodes.lengths.sum())
        entered = self._archive.add(members)
        if not len(self._archive.filled):
            raise RunError(f"No member had a finite return and all of {', '.join(self._names)}. Check the environment.")
        if self._climbers and np.isfinite(climbed).any():
            self._climbers.tell(climbed)
        self._normalizer, self._generation, self._validated = normalizer.to(HOST), generation + 1, -1
        metrics |= {"sigma": sigma, "episodes": played, "new_elites": entered, **self._archive.figures(self._floor)}
        return Step(fitting_steps + steps, metrics)

    def _children(self, sigma: float) -> Array:
        key, count = derive_key(self._config.seed, "breeding", self._generation), self._population
        noise = GaussianNoise(key).directions(0, count, len(self._first) + 1)
        if self._generation == 0:
            noise[0] = 0
            return self._first + self._initial_sigma * noise[:, :-1]
        generator, filled, elites = np.random.default_rng(key), self._archive.filled, self._archive.elites
        cells = generator.choice(filled, (2, count))
        parents, partners = elites.parameters[cells]
        if crossovers := min(self._crossovers, count // 2 * 2):
            pairs, coins = torch.as_tensor(parents[:crossovers]), torch.Generator().manual_seed(key)
            crossed = mlp_crossover(pairs, self._model, self._crossover_fraction, coins).numpy()
            parents[:crossovers] = partners[:crossovers] = crossed
        return iso_line(parents, partners, sigma, self._line_sigma, noise)

    def _climbing(self) -> list[Array]:
        """The centre of an evolution strategy, and its members, which compete for cells like any child."""
        return [self._climbers.layout.values(), self._climbers.ask().rows()] if self._climbers else []

    def _members(self, parameters: Array, episodes: Episodes, seeds: Seeds) -> Members:
        returns, fitness = self._returns_and_fitness(episodes, seeds)
        with np.errstate(invalid="ignore", over="ignore"):
            lacking = math.nan * episodes.returns
            measures = [by_member(episodes.measures.get(name, lacking), seeds) for name in self._names]
        return Members(parameters, fitness, returns, np.stack(measures, axis=1))

    def _finalists(self) -> Array:
        filled = self._archive.filled
        return filled[best_first(self._archive.elites.returns[filled]).numpy()[:_FINALISTS]]

    def validate(self) -> float:
        if not len(finalists := self._finalists()):
            return float(self._validation_returns(self._first[None])[0])
        best, result = best_of(self._validation_returns(self._archive.elites.parameters[finalists]))
        self._validated = int(finalists[best])
        return result

    def final_figures(self) -> dict[str, Any]:
        """Each elite plays once in the real environment, and goes where that episode puts it in an empty archive."""
        archive, replayed = self._archive, self._archive.emptied()
        if not len(filled := archive.filled):
            return {}
        seeds = self._seeds("score", 1)._replace(max_steps=self._seeds("training", 1).max_steps)
        each_on_its_own = DensePopulation(archive.elites.parameters[filled], groups=np.arange(len(filled)))
        watching.expect(len(filled))
        episodes = self._real_rollouts.play(each_on_its_own, seeds, self._normalizer)
        replayed.add(self._members(np.empty((len(filled), 0)), episodes.to(HOST), seeds))
        again = {f"replayed_{name}": value for name, value in replayed.figures(self._floor).items()}
        return archive.figures(self._floor) | again

    def state_dict(self) -> dict[str, Any]:
        cells = self._finalists() if self._validated < 0 else [self._validated]
        parameters = self._archive.elites.parameters[cells[0]] if len(cells) else self._first
        return {
            "policy": pack_policy(self._described_spec, torch.tensor(parameters), self._normalizer),
            "generation": self._generation,
            "validated": self._validated,
            "measures": self._names,
            "climbers": self._climbers and self._climbers.state_dict(),
            "archive": self._archive.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._generation, self._validated, self._names = state["generation"], state["validated"], state["measures"]
        self._take(Archive.restored(state["archive"]))
        if self._climbers:
            self._climbers.load_state_dict(state["climbers"])
        self._normalizer = unpack_normalizer(state["policy"]["normalizer"])
        self._first, self._described_spec = state["policy"]["parameters"].numpy(), state["policy"]["spec"]


def _archive_for(kind: str, cells: list[int], ranges: Array, size: int) -> Archive:
    """One number is that of all the cells."""
    dimensions, count = len(ranges), cells[0]
    if len(cells) > 1:
        if kind == "voronoi" or len(cells) != dimensions:
            raise UsageError(
                f"strategy.cells={cells} is for a grid of {len(cells)} measures, and this archive has {dimensions}"
                f"{' and is no grid' * (kind == 'voronoi')}. Give one number, or for a grid one for each measure."
            )
        return Archive(tuple(cells), ranges, size)
    if kind == "grid" or (kind == "auto" and dimensions <= 2):
        return Archive((int(count ** (1 / dimensions) + 1e-9),) * dimensions, ranges, size)
    if count > _MOST_VORONOI_CELLS:
        raise UsageError(f"A Voronoi archive has at most {_MOST_VORONOI_CELLS:,} cells. Lower strategy.cells.")
    return Archive((count,), ranges, size, voronoi_centres(count, dimensions))
