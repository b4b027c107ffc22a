"""A Gymnasium environment, played compiled where that is exact."""

import contextlib
import dataclasses
import functools
import logging
from typing import Any

import gymnasium as gym

from evorun.compute.arrays import HOST
from evorun.compute.placement import Compute
from evorun.compute.threads import usable_cores
from evorun.compute.workers import WorkerPool
from evorun.config.models import CHANGED_MODEL, same_model, with_model_identified
from evorun.config.schema import Config
from evorun.environments.checks import checked_traits
from evorun.environments.making import EnvSpec, is_mujoco
from evorun.policies.building import policy_spec
from evorun.policies.masks import MASK_KEY
from evorun.policies.policy import Policy, PolicySpec
from evorun.policies.saved import unpack_policy
from evorun.populations import DensePopulation
from evorun.problems.base import Begun, Request
from evorun.rollouts.batched import BatchedRollouts
from evorun.rollouts.choice import Backends, compiled_for_training, compiled_here, worker_backends
from evorun.rollouts.interface import Episodes, Rollouts, Seeds
from evorun.rollouts.pooled import PooledRollouts
from evorun.rollouts.serial import SerialRollouts
from evorun.support.errors import Unsupported, UsageError

_EPISODES_WORTH_A_WORKER = 8  # of real MuJoCo, which take about as long as starting one
_NOT_COMPILED = "The compiled back end cannot run this: {}. Use the gymnasium one."
_log = logging.getLogger(__name__)


class EnvironmentProblem:
    mask_name = MASK_KEY

    def __init__(self, config: Config) -> None:
        self._config, env = config, config.env
        wrappers = [wrapper.model_dump() for wrapper in env.wrappers]
        self._environment = EnvSpec(env.id, env.kwargs, env.max_steps, env.reuse, wrappers)

    def backends(self, compute: Compute, begun: Begun | None) -> Backends:
        config, environment = self._config, self._environment
        with environment.probe() as env:  # closed before a worker makes its own, since some allow only one
            spec = policy_spec(config, env)
        backend, masked = begun or (config.backend, checked_traits(config, environment, env).masks_actions)
        config, spec = config.model_copy(update={"backend": backend}), dataclasses.replace(spec, masked=masked)
        if backend != "gymnasium":
            try:
                training = compiled_for_training(config, env, spec, compute)
                return Backends(spec, training, self._for_scoring(env, spec, compute.workers))
            except Unsupported as reason:
                if backend == "compiled":
                    raise UsageError(_NOT_COMPILED.format(reason)) from reason
                _log.info("Using the Gymnasium back end: %s.", reason)
        there = dataclasses.replace(environment, kwargs=compute.keywords_for_workers())
        return worker_backends(config, there, spec, compute)

    def _for_scoring(self, env: gym.Env[Any, Any], spec: PolicySpec, workers: int) -> Rollouts:
        serial = SerialRollouts(self._environment, spec)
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

    def evaluate(self, saved: dict[str, Any], request: Request) -> Episodes:
        policy, seeds = unpack_policy(saved), Seeds(request.seed, request.episodes)
        with self.filmable().probe() as env:
            specs = policy_spec(self._config, env), policy.spec
            if len({(spec.network.inputs, spec.network.outputs, spec.reads) for spec in specs}) > 1:
                raise UsageError(f"The spaces of {self._config.env.id} have changed since this policy was trained.")
            with contextlib.closing(self._for_evaluation(env, policy.spec, request)) as rollouts:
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
            raise UsageError((_NOT_COMPILED if is_compiled else "{}. Leave out --device.").format(reason)) from reason
        return PooledRollouts(SerialRollouts(self._environment, spec), functools.partial(WorkerPool, workers))
