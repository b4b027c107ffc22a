"""ERL (Khadka and Tumer 2018): a GA's episodes teach a TD3 actor, which joins its population."""

import logging
import math
from typing import Annotated, Any

import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field

from evorun.compute.arrays import HOST, Array
from evorun.compute.threads import usable_cores
from evorun.config.options import MAX_LAYERS, Count, Fraction, NonNegative, Plural, Positive, Size, Whole, sized
from evorun.config.schema import Config
from evorun.learners.base import Setup, Step
from evorun.learners.episodic import EpisodicLearner, best_of, merged
from evorun.learners.experience import Experience
from evorun.learners.figures import norms
from evorun.learners.td3 import TD3, Rules, Stepping, shard_rows, size_of
from evorun.networks.kinds import MLP
from evorun.networks.layout import Layout
from evorun.optim.ranger import with_average_if_kept
from evorun.policies.actions import UNBOUNDED
from evorun.policies.policy import PolicySpec
from evorun.policies.saved import pack_policy, unpack_normalizer
from evorun.populations.noise import load_noise_kernel
from evorun.rollouts.tapes import Explorers, row_size
from evorun.strategies import GA
from evorun.support.errors import Diverged, UsageError
from evorun.support.keys import derive_key

_WARM_UP_NOISE = 1.0  # which covers the whole range of actions
_USUAL_STEPS = 1000  # of an episode, for the memory check
_log = logging.getLogger(__name__)


class ERL(EpisodicLearner):
    """The learner of `strategy=erl`. docs/erl.md describes its options."""

    uses_optimizer = True

    def __init__(
        self,
        run: Setup,
        population: Annotated[Whole, sized(1e6)],
        sigma: Positive,
        initial_sigma: NonNegative,
        elite_fraction: Fraction,
        tournament_size: Annotated[Count, sized(10_000)],
        crossover_fraction: Fraction,
        mutation_fraction: Fraction,
        exploration: NonNegative,
        warm_up_steps: Whole,
        replay_size: Plural,
        batch_size: Size,
        updates_per_step: Annotated[Positive, sized(1e4)],
        most_updates: Count,
        critic_hidden: Annotated[list[Size], Field(max_length=MAX_LAYERS)],
        discount: Fraction,
        target_rate: Fraction,
        target_noise: NonNegative,
        noise_limit: NonNegative,
        actor_delay: Count,
    ) -> None:
        config = run.config
        if population == 1:
            raise UsageError("strategy.population cannot be 1: give 2 or more, or 0 for plain TD3.")
        if config.policy.target != MLP or config.policy.options["layer_norm"]:
            raise UsageError("strategy=erl trains policy=mlp without layer_norm. Choose that, or another strategy.")
        if run.compute.device != HOST:
            _log.info("strategy=erl stays on the CPU: its few episodes and small batches would leave a GPU idle.")
        super().__init__(run._replace(compute=run.compute.on_host()))
        spec, network = self._spec, self._spec.network
        try:
            _require_continuous(spec, config.env.id)
            self._require_room(population, replay_size, batch_size, critic_hidden)
        except BaseException:
            self.close()
            raise
        model = run.model(spec, HOST)
        rules = Rules(batch_size, discount, target_rate, target_noise, noise_limit, actor_delay)
        sizes, activation = [network.inputs, *network.options["hidden"], network.outputs], network.options["activation"]
        stepping, key = Stepping(run.optimizer, _needs_layers(config)), derive_key(config.seed, "critics")
        self._td3 = TD3(sizes, Layout(model).values(), activation, critic_hidden, rules, stepping, key)
        breeding = sigma, initial_sigma, elite_fraction, tournament_size, crossover_fraction, mutation_fraction
        self._ga = GA(model, population, *breeding, config.seed) if population else None
        self._experience, self._sigma, self._exploration = Experience(spec, replay_size), sigma, exploration
        self._warm_up_steps, self._updates_per_step, self._most_updates = warm_up_steps, updates_per_step, most_updates
        self._generation = self._steps = self._validated = 0  # the last is among `_candidates`, in this generation
        members = f"population {population:,} and an actor" if population else "TD3 alone"
        self.description = f"{members}, {network.size:,} parameters"

    def _require_room(self, population: int, replay_size: int, batch_size: int, critic_hidden: list[int]) -> None:
        spec, row = self._spec, 4 * row_size(self._spec)
        sizes = [spec.network.inputs + spec.network.outputs, *critic_hidden, 1]
        weights, features = 2 * size_of(sizes) + spec.network.size, sum(sizes) + sum(spec.network.options["hidden"])
        tape = 3.0 * row * (self._config.rollout.max_steps or self._config.env.max_steps or _USUAL_STEPS)
        needs = [
            ("strategy.critic_hidden or policy.hidden", 60.0 * weights),
            ("strategy.batch_size", batch_size * (8 * features + 12 * row + 4 * weights / shard_rows(batch_size))),
            ("strategy.replay_size", replay_size * (3.0 * row + 20)),  # while it is saved or loaded
            ("strategy.population or rollout.episodes", (population + 1) * self._config.rollout.episodes * tape),
            ("strategy.population or policy.hidden", 4 * (GA.vectors_needed(population) + 2) * spec.network.size),
        ]
        self._require_memory(population + 1, [], needs)

    def start(self) -> None:
        load_noise_kernel()
        self._rollouts.start()
        self._rollouts.start_recording()
        self._td3.start()

    def step(self) -> Step:
        generation, ga, is_warming_up = self._generation, self._ga, self._steps < self._warm_up_steps
        players = np.vstack([*(ga.ask().rows() if ga else ()), self._actor()])
        deviations = np.append(np.zeros(len(players) - 1), _WARM_UP_NOISE if is_warming_up else self._exploration)
        seeds = self._seeds("training", self._config.rollout.episodes, generation)
        episodes = self._play(Explorers(players, deviations=deviations), seeds, self._normalizer)
        fitness, figures = self._judged(episodes, seeds)
        steps, metrics = self._metrics(figures, len(players), seeds, generation)

        self.half_updated = True
        for tape in episodes.tapes[np.isfinite(episodes.returns)]:  # one that blew up had absurd rewards before NaN
            self._experience.add(tape)
        if self._spec.normalize:  # held still, it would clip the speeds that only a good policy reaches
            self._normalizer = merged(self._normalizer, episodes)
        self._steps += steps
        if self._steps >= self._warm_up_steps:
            metrics |= self._train(min(self._most_updates, math.ceil(self._updates_per_step * steps)))
        if ga:
            ga.sigma = metrics["sigma"] = self._sigma * self._config.schedule.sigma.factor(generation)
            if np.isfinite(fitness[:-1]).any():
                ga.tell(fitness[:-1])
            ga.admit(torch.as_tensor(self._actor()))
        self._generation, self._validated, self.half_updated = generation + 1, 0, False
        own = {"actor_return": float(episodes.returns[-seeds.per_member :].mean()), "updates": self._td3.updates}
        return Step(steps, metrics | own | {"replay_steps": len(self._experience)})

    def _train(self, updates: int) -> dict[str, float]:
        td3, compute, before = self._td3, self._run.compute, self._actor()
        for trained in (td3.actor, td3.critics):
            lr = self._run.follow_lr_schedule(trained.optimizer, self._generation)
        key, threads = derive_key(self._config.seed, "batches", self._generation), min(compute.workers, usable_cores())
        with np.errstate(invalid="ignore", over="ignore"):
            for batches in self._experience.batches(updates, td3.rules.batch_size, key, self._normalizer):
                td3.learn(batches, threads)
            loss, (moved,) = td3.critic_loss(), norms([self._actor() - before])
        if not math.isfinite(loss + moved):
            raise Diverged(
                f"TD3 diverged in generation {self._generation + 1}. Lower tuning.step_size, or scale down the rewards."
            )
        return {"critic_loss": loss, "update_norm": moved, "lr": lr}

    def _actor(self) -> Array:
        return self._td3.actor.weights.copy()

    def _candidates(self) -> Array:
        """The actor, and the last generation's fittest member."""
        with with_average_if_kept(self._td3.actor.optimizer):
            actor = self._actor()
        return np.vstack([actor, self._ga.solution()] if self._ga and self._generation else [actor])

    def validate(self) -> float:
        self._validated, result = best_of(self._validation_returns(self._candidates()))
        return result

    def state_dict(self) -> dict[str, Any]:
        parameters = torch.tensor(self._candidates()[self._validated])
        return {
            "policy": pack_policy(self._described_spec, parameters, self._normalizer),
            "counters": (self._generation, self._steps, self._validated),
            "td3": self._td3.state_dict(),
            "ga": self._ga and self._ga.state_dict(),
            "experience": self._experience.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._generation, self._steps, self._validated = state["counters"]
        self._normalizer = unpack_normalizer(state["policy"]["normalizer"])
        self._td3.load_state_dict(state["td3"])
        self._experience.load_state_dict(state["experience"])
        if self._ga:
            self._ga.load_state_dict(state["ga"])


def _needs_layers(config: Config) -> bool:
    assert config.optimizer
    return config.optimizer.options.get("gradient_centralization") or not config.optimizer.target.startswith("evorun.")


def _require_continuous(spec: PolicySpec, task: str) -> None:
    space = spec.action_space
    if not (isinstance(space, spaces.Box) and space.dtype.kind == "f"):
        raise UsageError(f"strategy=erl needs continuous actions, and {task} has {space}. Use strategy=es or ga.")
    if max(abs(space.low).max().item(), abs(space.high).max().item()) >= UNBOUNDED:
        raise UsageError(f"strategy=erl needs bounded actions, and {task} has {space}. Give its Box finite bounds.")
