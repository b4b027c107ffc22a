"""A strategy and a back end, joined into a learner."""

import contextlib
import inspect
import logging
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorun.compute import interrupts, watching
from evorun.compute.arrays import HOST, Array, device_of, library_of, native, placed
from evorun.compute.graphs import Replayer, Result
from evorun.compute.memory import require_memory
from evorun.config.checks import component_class
from evorun.environments.seeding import first_seed
from evorun.learners.base import Learner, Setup, Step
from evorun.learners.figures import figures_of, metrics_of, norms
from evorun.learners.states import snapshot
from evorun.policies.normalizer import Normalizer, sums_size
from evorun.policies.policy import PolicySpec
from evorun.policies.saved import describe_spec, pack_policy, unpack_normalizer, unpack_policy
from evorun.populations import DensePopulation, Population
from evorun.populations.noise import load_noise_kernel
from evorun.rollouts.interface import Episodes, Seeds
from evorun.strategies import Strategy
from evorun.support.errors import Diverged

_FITTING_ROUNDS = 2  # the second sees how the first members act on normalised inputs
_log = logging.getLogger(__name__)


class EvolutionLearner(Learner):
    """The learner of every `Strategy`."""

    def __init__(self, run: Setup) -> None:
        config, device = run.config, run.compute.device
        self._run, self._config, kind = run, config, component_class("strategy", config.strategy)
        spec, self._rollouts, self._real_rollouts = run.problem.backends(run.compute, run.begun)
        self._require_memory(kind, spec)
        if device != HOST and not vars(kind).get("supports_gpu"):  # a subclass may add NumPy code
            _log.info("%s stays on the host, since it does not set supports_gpu.", config.strategy.target)
            device = HOST

        model = run.model(spec, device)
        self._optimizer = run.optimizer(model)
        supplied = {"model": model, "seed": config.seed, "optimizer": self._optimizer}
        wanted = {name: value for name, value in supplied.items() if name in inspect.signature(kind).parameters}
        strategy = self._strategy = kind(**wanted, **config.strategy.options)
        strategy.threads = run.compute.workers
        self._normalizer = run.initial.normalizer if run.initial else Normalizer.empty(spec.network.inputs, spec.whiten)
        self._normalize, self._described_spec, self._first_sigma = spec.normalize, describe_spec(spec), strategy.sigma
        self.backend, self._replayer = self._rollouts.name, Replayer()
        self._parameters = strategy.layout.values()  # as of the last generation
        self.description = f"population {strategy.population:,}, {strategy.layout.size:,} parameters"

    def _require_memory(self, kind: type[Strategy], spec: PolicySpec) -> None:
        config, population = self._config, self._config.strategy.options.get("population", 1)
        vectors, each_episode = (
            kind.vectors_needed(population),
            256 + 24 * sums_size(spec.network.inputs, spec.normalize, spec.whiten),
        )
        size = "policy.hidden" if "hidden" in config.policy.options else "the policy"
        anywhere = [
            (size + " or strategy.population" * (vectors >= population), 4 * vectors * spec.network.size),
            ("strategy.population or rollout.episodes", population * config.rollout.episodes * each_episode),
            ("eval.episodes", config.eval.episodes * each_episode),
        ]
        scoring = ("eval.score_episodes", config.eval.score_episodes * each_episode)
        require_memory([*anywhere, scoring, (f"workers or {size}", self._rollouts.memory_needed())])
        if (device := self._run.compute.device) != HOST:
            members, stacks = self._rollouts.gpu_memory_needed(population)
            require_memory([*anywhere, (f"strategy.population or {size}", members), (size, stacks)], device)

    def start(self) -> None:
        load_noise_kernel(self._strategy.device)
        self._rollouts.start()

    def step(self) -> Step:
        strategy, rollout = self._strategy, self._config.rollout
        self._follow_schedules()
        population, seeds = strategy.ask(), self._seeds("training", rollout.episodes, strategy.generation)
        seeds = seeds._replace(max_steps=rollout.max_steps or seeds.max_steps)
        normalizer, fitting_steps = self._normalizer, 0
        if self._normalize and strategy.keeps_members and strategy.generation == 0 and normalizer.count == 0:
            for _ in range(_FITTING_ROUNDS):
                episodes = self._play(population, seeds, normalizer)
                normalizer, fitting_steps = _merged(normalizer, episodes), fitting_steps + int(episodes.lengths.sum())
        fitness, figures, normalizer = self._at_once(self._generation, population, seeds, normalizer)
        sizes = len(population), seeds.per_member, len(self._normalizer.mean)
        steps, metrics = metrics_of(figures, self._measures, *sizes, strategy.generation + 1)
        metrics["sigma"] = strategy.spread
        with self._updating():
            strategy.tell(placed(fitness, strategy.device))
            self._normalizer = normalizer
        if self._optimizer:
            metrics["lr"] = self._optimizer.param_groups[0]["lr"]
        return Step(fitting_steps + steps, metrics | self._movement())

    def _at_once(
        self, play: Callable[..., Result], population: Population, seeds: Seeds, normalizer: Normalizer
    ) -> Result:
        if self._rollouts.is_one_launch(len(population), seeds) and not normalizer.whitening:  # which uses the host
            return self._replayer.call(play, population, seeds, normalizer.to(self._run.compute.device))
        return play(population, seeds, normalizer)

    def _generation(
        self, population: Population, seeds: Seeds, normalizer: Normalizer
    ) -> tuple[Array, Array, Normalizer]:
        """The members' fitness, the figures for `metrics_of`, and the next generation's normalizer."""
        episodes = self._play(population, seeds, normalizer)
        with np.errstate(invalid="ignore", over="ignore"):
            fitness = returns = _by_member(episodes.returns, seeds)
            if discount := 1 - self._config.rollout.survival_weight:
                fitness = returns - discount * _by_member(episodes.survival_bonuses, seeds)
            figures, self._measures = figures_of(episodes, returns, fitness)

        if self.backend in ("gymnasium", "vector") and episodes.masked.any():  # the first check may have met no mask
            self._described_spec = {**self._described_spec, "masked": True}
        normalizer = normalizer.to(device_of(fitness))
        follows = self._normalize and not self._strategy.keeps_members  # or an elite would act differently next time
        return fitness, figures, _merged(normalizer, episodes) if follows else normalizer

    def _movement(self) -> dict[str, float]:
        before, self._parameters = self._parameters, self._strategy.layout.values()
        with np.errstate(invalid="ignore", over="ignore"):
            vectors = [
                self._parameters - before,
                *([] if self._strategy.gradient is None else [native(self._strategy.gradient)]),
            ]
        return dict(zip(("update_norm", "gradient_norm"), norms(vectors), strict=False))

    @contextlib.contextmanager
    def _updating(self) -> Iterator[None]:
        """A user's strategy may fail halfway. It is then put back, so that the run can still be saved."""
        is_ours = type(self._strategy).__module__.startswith("evorun.")
        before = None if is_ours else snapshot(self._strategy.state_dict())
        self.half_updated = True
        try:
            yield
        except BaseException:
            if before:
                self._strategy.load_state_dict(before)
                self.half_updated = False
            raise
        self.half_updated = False

    def _follow_schedules(self) -> None:
        done = self._strategy.generation
        if self._config.schedule.sigma.shape != "constant":  # else a strategy may adapt it itself
            self._strategy.sigma = self._first_sigma * self._config.schedule.sigma.factor(done)
        if self._optimizer:
            self._run.follow_lr_schedule(self._optimizer, done)

    def _seeds(self, purpose: str, per_member: int, *indices: int) -> Seeds:
        rollouts = self._real_rollouts if purpose == "score" else self._rollouts
        return Seeds(first_seed(rollouts.name, self._config.seed, purpose, *indices), per_member)

    def _play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        watching.expect(len(population) * seeds.per_member)
        with interrupts.allowed():
            return self._rollouts.play(population, seeds, normalizer)

    def validate(self) -> float:
        # The same episodes every time, so that two generations differ by their policies and not by luck.
        seeds = self._seeds("validation", self._config.eval.episodes)
        alone = DensePopulation(placed(self._strategy.solution(), self._strategy.device)[None])
        return float(self._at_once(self._mean_return, alone, seeds, self._normalizer))

    def _mean_return(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Array:
        returns = self._play(population, seeds, normalizer).returns
        with np.errstate(invalid="ignore", over="ignore"):
            return returns.mean()

    def score(self, policy: dict[str, Any], episodes: range) -> NDArray[np.float64]:
        scored, seeds = unpack_policy(policy), self._seeds("score", len(episodes))
        seeds = seeds._replace(first=seeds.first + episodes.start)
        return self._real_rollouts.play(DensePopulation(scored.parameters[None]), seeds, scored.normalizer).returns

    def state_dict(self) -> dict[str, Any]:
        if not (abs(native(parameters := self._strategy.solution())) < math.inf).all():
            raise Diverged(
                f"The policy's weights have become NaN or infinite by generation {self._strategy.generation}. "
                "Lower strategy.sigma or optimizer.lr."
            )
        policy = pack_policy(self._described_spec, parameters, self._normalizer)
        return {"policy": policy, "strategy": self._strategy.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._strategy.load_state_dict(state["strategy"])
        self._parameters = self._strategy.layout.values()
        self._normalizer = unpack_normalizer(state["policy"]["normalizer"])

    def close(self) -> None:
        self._replayer = Replayer()  # which frees the graphs' memory
        self._rollouts.close()
        self._real_rollouts.close()


def _by_member(values: Array, seeds: Seeds) -> Array:
    return values if seeds.per_member == 1 else values.reshape(-1, seeds.per_member).mean(axis=1)


def _merged(normalizer: Normalizer, episodes: Episodes) -> Normalizer:
    intact = library_of(episodes.returns).isfinite(episodes.returns)  # one that blew up saw huge values before NaN
    return normalizer.to(device_of(intact)).merged(episodes.lengths, episodes.observation_sums, intact)
