"""A strategy and a back end, joined into a learner."""

import contextlib
import inspect
import logging
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from evorun.compute.arrays import HOST, Array, device_of, native, placed
from evorun.compute.graphs import Replayer, Result
from evorun.config.checks import component_class
from evorun.learners.base import Setup, Step
from evorun.learners.episodic import EpisodicLearner, merged
from evorun.learners.figures import norms
from evorun.learners.states import snapshot
from evorun.optim.fused import prepare_for
from evorun.policies.normalizer import Normalizer
from evorun.policies.saved import pack_policy, unpack_normalizer
from evorun.populations import DensePopulation, Population
from evorun.populations.noise import load_noise_kernel
from evorun.rollouts.interface import Seeds
from evorun.support.errors import Diverged

_log = logging.getLogger(__name__)


class EvolutionLearner(EpisodicLearner):
    """The learner of every `Strategy`."""

    def __init__(self, run: Setup) -> None:
        super().__init__(run)
        config, device, kind = run.config, run.compute.device, component_class("strategy", run.config.strategy)
        population = config.strategy.options.get("population", 1)
        vectors = kind.vectors_needed(population)
        to_shrink = self._size_setting + " or strategy.population" * (vectors >= population)
        self._require_memory(population, [(to_shrink, 4 * vectors * self._spec.network.size)], [])
        if device != HOST and not vars(kind).get("supports_gpu"):  # a subclass may add NumPy code
            _log.info("%s stays on the host, since it does not set supports_gpu.", config.strategy.target)
            device = HOST

        model = run.model(self._spec, device)
        self._optimizer = run.optimizer(model)
        supplied = {"model": model, "seed": config.seed, "optimizer": self._optimizer}
        wanted = {name: value for name, value in supplied.items() if name in inspect.signature(kind).parameters}
        strategy = self._strategy = kind(**wanted, **config.strategy.options)
        strategy.threads = run.compute.workers
        self._first_sigma, self._replayer = strategy.sigma, Replayer()
        self._parameters = strategy.layout.values()  # as of the last generation
        self.description = f"population {strategy.population:,}, {strategy.layout.size:,} parameters"

    def start(self) -> None:
        load_noise_kernel(self._strategy.device)
        prepare_for(self._optimizer)
        self._rollouts.start()

    def step(self) -> Step:
        strategy, rollout = self._strategy, self._config.rollout
        self._follow_schedules()
        population, seeds = strategy.ask(), self._seeds("training", rollout.episodes, strategy.generation)
        is_fitted_now = strategy.keeps_members and strategy.generation == 0
        normalizer, fitting_steps = self._fitted_once(population, seeds) if is_fitted_now else (self._normalizer, 0)
        fitness, figures, normalizer = self._at_once(self._generation, population, seeds, normalizer)
        steps, metrics = self._metrics(figures, len(population), seeds, strategy.generation)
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
        """The members' fitness, the figures for `_metrics`, and the next generation's normalizer."""
        episodes = self._play(population, seeds, normalizer)
        fitness, figures = self._judged(episodes, seeds)
        normalizer = normalizer.to(device_of(fitness))
        follows = self._spec.normalize and not self._strategy.keeps_members  # or an elite would act otherwise next time
        return fitness, figures, merged(normalizer, episodes) if follows else normalizer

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

    def validate(self) -> float:
        alone = DensePopulation(placed(self._strategy.solution(), self._strategy.device)[None])
        return float(self._at_once(self._mean_return, alone, self._validation_seeds(), self._normalizer))

    def _mean_return(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Array:
        returns = self._play(population, seeds, normalizer).returns
        with np.errstate(invalid="ignore", over="ignore"):
            return returns.mean()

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
        super().close()
