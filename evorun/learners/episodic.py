"""What the learners share that judge members by whole episodes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorun.compute import interrupts, watching
from evorun.compute.arrays import HOST, Array, device_of, library_of
from evorun.compute.memory import require_memory
from evorun.environments.seeding import first_seed
from evorun.learners.base import Learner, Setup
from evorun.learners.figures import figures_of, metrics_of
from evorun.policies.normalizer import Normalizer, sums_size
from evorun.policies.saved import describe_spec, unpack_policy
from evorun.populations import DensePopulation, Population
from evorun.rollouts.interface import Episodes, Seeds
from evorun.strategies.shaping import best_first

Needs = list[tuple[str, float]]  # what to shrink, and the bytes that it takes
_FITTING_ROUNDS = 2  # the second sees how the first members act on normalised inputs


class EpisodicLearner(Learner):
    def __init__(self, run: Setup) -> None:
        self._run, self._config = run, run.config
        self._spec, self._rollouts, self._real_rollouts = run.problem.backends(run.compute, run.begun)
        spec, self.backend = self._spec, self._rollouts.name
        self._normalizer = run.initial.normalizer if run.initial else Normalizer.empty(spec.network.inputs, spec.whiten)
        self._described_spec = describe_spec(spec)
        self._size_setting = "policy.hidden" if "hidden" in run.config.policy.options else "the policy"

    def _require_memory(self, population: int, anywhere: Needs, on_host: Needs) -> None:
        """With the needs of the episodes and the back end."""
        config, spec, size = self._config, self._spec, self._size_setting
        each_episode = 256 + 24 * sums_size(spec.network.inputs, spec.normalize, spec.whiten)
        anywhere = [
            *anywhere,
            ("strategy.population or rollout.episodes", population * config.rollout.episodes * each_episode),
            ("eval.episodes", config.eval.episodes * each_episode),
        ]
        scoring = ("eval.score_episodes", config.eval.score_episodes * each_episode)
        require_memory([*anywhere, *on_host, scoring, (f"workers or {size}", self._rollouts.memory_needed())])
        if (device := self._run.compute.device) != HOST:
            members, stacks = self._rollouts.gpu_memory_needed(population)
            require_memory([*anywhere, (f"strategy.population or {size}", members), (size, stacks)], device)

    def _seeds(self, purpose: str, per_member: int, *indices: int) -> Seeds:
        rollouts = self._real_rollouts if purpose == "score" else self._rollouts
        seeds = Seeds(first_seed(rollouts.name, self._config.seed, purpose, *indices), per_member)
        limit = self._config.rollout.max_steps if purpose == "training" else None
        return seeds._replace(max_steps=limit) if limit else seeds

    def _play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        watching.expect(len(population) * seeds.per_member)
        with interrupts.allowed():
            return self._rollouts.play(population, seeds, normalizer)

    def _fitted_once(self, population: Population, seeds: Seeds) -> tuple[Normalizer, int]:
        """For the first generation of members that last, and must go on acting alike. With the steps that it took."""
        normalizer, steps = self._normalizer, 0
        for _ in range(_FITTING_ROUNDS if self._spec.normalize and normalizer.count == 0 else 0):
            episodes = self._play(population, seeds, normalizer)
            normalizer, steps = merged(normalizer, episodes), steps + int(episodes.lengths.sum())
        return normalizer, steps

    def _returns_and_fitness(self, episodes: Episodes, seeds: Seeds) -> tuple[Array, Array]:
        """Of each member."""
        with np.errstate(invalid="ignore", over="ignore"):
            returns, discount = by_member(episodes.returns, seeds), 1 - self._config.rollout.survival_weight
            return returns, returns - discount * by_member(episodes.survival_bonuses, seeds) if discount else returns

    def _judged(self, episodes: Episodes, seeds: Seeds) -> tuple[Array, Array]:
        """The members' fitness, and the figures for `_metrics`."""
        returns, fitness = self._returns_and_fitness(episodes, seeds)
        with np.errstate(invalid="ignore", over="ignore"):
            figures, self._measure_names = figures_of(episodes, returns, fitness)
        if self.backend in ("gymnasium", "vector") and episodes.masked.any():  # the first check may have met no mask
            self._described_spec = {**self._described_spec, "masked": True}
        return fitness, figures

    def _metrics(self, figures: Array, members: int, seeds: Seeds, generations_done: int) -> tuple[int, dict[str, Any]]:
        sizes = members, seeds.per_member, self._spec.network.inputs
        return metrics_of(figures, self._measure_names, *sizes, generations_done + 1)

    def _validation_returns(self, members: Array) -> Array:
        seeds = self._validation_seeds()
        return self._returns_and_fitness(self._play(DensePopulation(members), seeds, self._normalizer), seeds)[0]

    def _validation_seeds(self) -> Seeds:
        """The same episodes every time, so that two generations differ by their policies and not by luck."""
        return self._seeds("validation", self._config.eval.episodes)

    def score(self, policy: dict[str, Any], episodes: range) -> NDArray[np.float64]:
        scored, seeds = unpack_policy(policy), self._seeds("score", len(episodes))
        seeds = seeds._replace(first=seeds.first + episodes.start)
        return self._real_rollouts.play(DensePopulation(scored.parameters[None]), seeds, scored.normalizer).returns

    def close(self) -> None:
        self._rollouts.close()
        self._real_rollouts.close()


def by_member(values: Array, seeds: Seeds) -> Array:
    return values if seeds.per_member == 1 else values.reshape(-1, seeds.per_member).mean(axis=1)


def best_of(returns: Array) -> tuple[int, float]:
    """Its place and its value. One that is not finite ranks last."""
    best = int(best_first(returns)[0])
    return best, float(returns[best])


def merged(normalizer: Normalizer, episodes: Episodes) -> Normalizer:
    intact = library_of(episodes.returns).isfinite(episodes.returns)  # one that blew up saw huge values before NaN
    return normalizer.to(device_of(intact)).merged(episodes.lengths, episodes.observation_sums, intact)
