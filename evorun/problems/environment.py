"""A Gymnasium environment, played compiled where that is exact."""

import contextlib
import dataclasses
import functools
import logging
import textwrap
from typing import Any

import gymnasium as gym

from evorun.compute.arrays import HOST
from evorun.compute.placement import Compute
from evorun.compute.threads import usable_cores
from evorun.compute.workers import WorkerPool
from evorun.config.models import CHANGED_MODEL, same_model, with_model_identified
from evorun.config.schema import Config
from evorun.environments.checks import (
    checked_traits,
    point_out_pixels,
    refuse_impossible_variation,
    refuse_running_statistics,
    require_like_single_form,
)
from evorun.environments.inspection import Traits
from evorun.environments.making import EnvSpec, is_mujoco
from evorun.environments.variation import Variation
from evorun.policies.building import policy_spec
from evorun.policies.masks import MASK_KEY
from evorun.policies.policy import Policy, PolicySpec
from evorun.policies.saved import unpack_policy
from evorun.policies.spaces import layout_of
from evorun.populations import DensePopulation
from evorun.problems.base import Begun, Request
from evorun.rollouts.actors import EvaluatingActor
from evorun.rollouts.batched import BatchedRollouts
from evorun.rollouts.choice import Backends, compiled_for_training, compiled_here, vector_for_training, worker_backends
from evorun.rollouts.interface import Episodes, Rollouts, Seeds
from evorun.rollouts.pooled import PooledRollouts
from evorun.rollouts.serial import SerialRollouts
from evorun.support.errors import Unsupported, UsageError
from evorun.tasks.agreement import require_agreement
from evorun.tasks.catalog import compiled_task, is_simulator
from evorun.tasks.task import Noise

_EPISODES_WORTH_A_WORKER = 8  # of real MuJoCo, which take about as long as starting one
_CANNOT_RUN = "The {} back end cannot run this: {}. Use the gymnasium one."
_log = logging.getLogger(__name__)


class EnvironmentProblem:
    mask_name = MASK_KEY

    def __init__(self, config: Config) -> None:
        self._config, env = config, config.env
        wrappers = [wrapper.model_dump() for wrapper in env.wrappers]
        ranges = tuple((name, low, high) for name, (low, high) in sorted(env.vary.items()))
        variation = Variation(ranges, Noise(env.observation_noise, env.action_noise))
        made_from = env.id, env.kwargs, env.max_steps, env.reuse, wrappers, variation
        self._environment = EnvSpec(*made_from, reports_gait=bool(config.measures))

    def backends(self, compute: Compute, begun: Begun | None) -> Backends:
        config, environment = self._config, self._environment
        with environment.probe() as env:  # closed before a worker makes its own, since some allow only one
            spec = policy_spec(config, env)
        traits = None if begun else self._checked(env)
        if not begun:
            point_out_pixels(config, spec.observation_space)
        backend, masked = begun or (config.backend, bool(traits and traits.masks_actions))
        config, spec = config.model_copy(update={"backend": backend}), dataclasses.replace(spec, masked=masked)
        vector, reasons = dataclasses.replace(environment, backend="vector"), dict[str, str]()
        for name in ("compiled", "vector") if backend == "auto" else {backend} - {"gymnasium"}:
            try:
                if name == "compiled":
                    training = compiled_for_training(config, env, spec, compute)
                else:
                    training = vector_for_training(config, vector, env, spec, compute)
                    if traits:
                        require_like_single_form(config, vector, env, traits)
                    if reasons:
                        _log.info("Using the vector back end: %s.", reasons["compiled"])
                return Backends(spec, training, self._for_scoring(env, spec, compute.workers))
            except Unsupported as reason:
                if backend == name:
                    raise UsageError(_CANNOT_RUN.format(name, reason)) from reason
                reasons[name] = str(reason)
        if reasons:
            shown = reasons.values() if environment.registration.vector_entry_point else [reasons["compiled"]]
            _log.info("Using the Gymnasium back end: %s.", "; ".join(dict.fromkeys(shown)))
        there = dataclasses.replace(environment, kwargs=compute.keywords_for_workers())
        return worker_backends(config, there, spec, compute)

    def _checked(self, env: gym.Env[Any, Any]) -> Traits:
        config = self._config
        refuse_impossible_variation(self._environment, env)
        if is_simulator(env) and config.backend != "gymnasium" and not config.env.wrappers:
            with contextlib.suppress(Unsupported):  # which the choice of a back end reports
                varied = Variation(self._environment.variation.ranges)
                task = compiled_task(env, varied.names)
                require_agreement(env, task, config.rollout.precision, varied.draw if varied else None)
        return checked_traits(config, self._environment, env)

    def _for_scoring(self, env: gym.Env[Any, Any], spec: PolicySpec, workers: int) -> Rollouts:
        serial = SerialRollouts(self._environment, spec, EvaluatingActor)
        workers = min(workers, self._config.eval.score_episodes // _EPISODES_WORTH_A_WORKER)
        if is_mujoco(env) and workers > 1 and not self._config.env.xml_checksum:
            return PooledRollouts(serial, functools.partial(WorkerPool, workers))
        serial.start()  # now, since a model's file may be edited while the run lasts
        return serial

    def agent(self, saved: dict[str, Any]) -> Policy:
        return unpack_policy(saved)

    def filmable(self) -> EnvSpec:
        env = self._config.env
        if env.xml_checksum and not same_model(env, with_model_identified(env)):
            raise UsageError(CHANGED_MODEL)
        return self._environment

    def require_playable(self, saved: dict[str, Any]) -> None:
        trained, name = unpack_policy(saved).spec, self._config.env.id
        with self.filmable().probe() as env:
            now = policy_spec(self._config, env)
        refuse_running_statistics(env)
        refuse_impossible_variation(self._environment, env)
        for kind in ("observation_space", "action_space"):
            had, has = getattr(trained, kind), getattr(now, kind)
            if layout_of(had) != layout_of(has) or trained.reads != now.reads:
                was, now_is = (textwrap.shorten(str(space), 120) for space in (had, has))
                raise UsageError(
                    f"The spaces of {name} have changed since this policy was trained: its {kind} was "
                    f"{was}, and is {now_is}. Train a new policy for it."
                )
        if trained.action_space != now.action_space:
            _log.warning(
                "The actions of %s have other bounds than in training. The policy keeps to its old ones.", name
            )

    def evaluate(self, saved: dict[str, Any], request: Request) -> Episodes:
        policy, seeds = unpack_policy(saved), Seeds(request.seed, request.episodes)
        with (
            self.filmable().probe() as env,
            contextlib.closing(self._for_evaluation(env, policy.spec, request)) as rollouts,
        ):
            played = rollouts.play(DensePopulation(policy.parameters[None]), seeds, policy.normalizer)
        return played.to(HOST)

    def _for_evaluation(self, env: gym.Env[Any, Any], spec: PolicySpec, request: Request) -> Rollouts:
        workers, is_compiled = min(usable_cores(), request.episodes), request.backend == "compiled"
        try:
            if is_compiled:
                return compiled_here(self._config, env, spec, request.device, workers, real_starts=True)
            if request.device != HOST:
                return BatchedRollouts(self._environment, spec, workers, request.device)
        except Unsupported as reason:
            raise UsageError(
                _CANNOT_RUN.format("compiled", reason) if is_compiled else f"{reason}. Leave out --device."
            ) from reason
        return PooledRollouts(
            SerialRollouts(self._environment, spec, EvaluatingActor), functools.partial(WorkerPool, workers)
        )
