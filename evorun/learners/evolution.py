"""A strategy and a back end, joined into a learner."""

import math
from typing import Any

import numpy as np
from torch.optim import Optimizer

from evorun.learners.interface import Settings, Step, follow_lr_schedule
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.policies.saved import describe_spec, pack_normalizer, unpack_normalizer, unpack_policy
from evorun.populations import DensePopulation, Population
from evorun.populations.noise import load_noise_kernel
from evorun.rollouts.interface import Episodes, Rollouts, Seeds
from evorun.strategies import Strategy
from evorun.support import interrupts
from evorun.support.arrays import HOST, device_of, library_of, placed
from evorun.support.errors import RunError
from evorun.support.keys import derive_key


class EvolutionLearner:
    """`real_rollouts` plays in Gymnasium itself, and may be the same object as `rollouts`."""

    def __init__(
        self,
        strategy: Strategy,
        optimizer: Optimizer | None,
        spec: PolicySpec,
        normalizer: Normalizer,
        rollouts: Rollouts,
        real_rollouts: Rollouts,
        settings: Settings,
    ) -> None:
        self._strategy, self._optimizer, self._normalizer = strategy, optimizer, normalizer
        self._rollouts, self._real_rollouts, self._settings = rollouts, real_rollouts, settings
        self._normalize, self._described_spec = spec.normalize, describe_spec(spec)
        self._first_sigma = strategy.sigma
        self.backend = rollouts.name
        self.description = f"population {strategy.population:,}, {strategy.layout.size:,} parameters"

    def start(self) -> None:
        load_noise_kernel(self._strategy.device)
        self._rollouts.start()

    def step(self) -> Step:
        strategy, settings = self._strategy, self._settings
        self._follow_schedules()
        seeds = Seeds(derive_key(settings.seed, "training", strategy.generation), settings.training_episodes)
        episodes = self._play(strategy.ask(), seeds)

        xp = library_of(episodes.returns)
        with np.errstate(invalid="ignore", over="ignore"):
            returns = episodes.returns.reshape(-1, seeds.per_member).mean(axis=1)
            bonuses = episodes.survival_bonuses.reshape(-1, seeds.per_member).mean(axis=1)
            fitness = returns - (1 - settings.survival_weight) * bonuses
        usable = xp.isfinite(fitness)
        totals = (usable.sum(), episodes.lengths.sum(), xp.where(usable, returns, 0.0).sum())
        # From a GPU these come in one transfer, which is all that a generation waits for.
        count, steps, total, best = xp.stack([*totals, xp.where(usable, returns, -math.inf).max()]).tolist()
        if count == 0:
            raise RunError(
                f"Every member's return in generation {strategy.generation + 1} was NaN or infinite. "
                "Check the environment's rewards, or lower strategy.sigma or optimizer.lr."
            )
        metrics = {
            "return_mean": total / count,
            "return_max": best,
            "non_finite": len(returns) - int(count),
            "sigma": strategy.spread,
        }

        if strategy.device == HOST:
            strategy.tell(placed(fitness, HOST))  # which a user's strategy may have overridden
        else:
            strategy.advance(fitness)
        self._normalizer = self._normalizer.to(device_of(fitness))
        if self._normalize:
            intact = xp.isfinite(episodes.returns)  # one that blew up saw huge values before it saw NaN
            self._normalizer = self._normalizer.merged(episodes.lengths, episodes.observation_sums, intact)
        if self._optimizer:
            metrics["lr"] = self._optimizer.param_groups[0]["lr"]
        return Step(int(steps), metrics)

    def _follow_schedules(self) -> None:
        done = self._strategy.generation
        if self._settings.sigma_schedule.shape != "constant":  # else a strategy may adapt it itself
            self._strategy.sigma = self._first_sigma * self._settings.sigma_schedule.factor(done)
        if self._optimizer:
            follow_lr_schedule(self._optimizer, self._settings.lr_schedule, done)

    def _play(self, population: Population, seeds: Seeds) -> Episodes:
        with interrupts.allowed():
            return self._rollouts.play(population, seeds, self._normalizer)

    def validate(self) -> float:
        # The same episodes every time, so that two generations differ by their policies and not by luck.
        seeds = Seeds(derive_key(self._settings.seed, "validation"), self._settings.validation_episodes)
        alone = DensePopulation(placed(self._strategy.solution(), self._strategy.device)[None])
        return self._play(alone, seeds).mean_return()

    def score(self, state: dict[str, Any]) -> float:
        policy = unpack_policy(state["policy"])
        seeds = Seeds(derive_key(self._settings.seed, "score"), self._settings.score_episodes)
        alone = DensePopulation(policy.parameters[None])
        return self._real_rollouts.play(alone, seeds, policy.normalizer).mean_return()

    def state_dict(self) -> dict[str, Any]:
        policy = {
            "spec": self._described_spec,
            "parameters": self._strategy.solution(),
            "normalizer": pack_normalizer(self._normalizer),
        }
        return {"policy": policy, "strategy": self._strategy.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._strategy.load_state_dict(state["strategy"])
        self._normalizer = unpack_normalizer(state["policy"]["normalizer"])

    def close(self) -> None:
        self._rollouts.close()
        self._real_rollouts.close()
