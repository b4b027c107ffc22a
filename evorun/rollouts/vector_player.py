"""A worker that makes vector environments, and plays one episode in each of their environments."""

from typing import Any

from gymnasium.vector import VectorEnv

from evorun.compute.generators import seed_global_generators
from evorun.environments.making import EnvSpec
from evorun.environments.seeding import made_with_seed
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.populations import Population
from evorun.rollouts.interface import Episodes, Seeds
from evorun.rollouts.lockstep import Lockstep
from evorun.rollouts.tapes import Recorder

_FORGET_ON_RESET = ("gymnasium.envs.", "evorun.tasks.")


class VectorPlayer:
    def __init__(self, env_spec: EnvSpec, spec: PolicySpec, step_limit: int) -> None:
        self._env_spec, self._spec, self._step_limit = env_spec, spec, step_limit
        self._lockstep, self._kept = Lockstep(spec, env_spec.id), dict[int, VectorEnv[Any, Any, Any]]()

    def play(self, population: Population, chosen: slice, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        members, seed = population.rows()[chosen], seeds.first + int(seeds.offsets(population)[0, 0])
        count, cast = len(members) * seeds.per_member, self._lockstep.cast(members, seeds.per_member, normalizer)
        envs = self._kept.pop(count, None) or made_with_seed(lambda: self._env_spec.make_vector(count), seed)
        seed_global_generators(seed)
        recorder = Recorder.of(population, self._spec, seed, seeds.per_member)
        played = self._lockstep.episodes(envs, cast, seed, min(seeds.max_steps, self._step_limit), recorder)
        is_known = type(envs.unwrapped).__module__.startswith(_FORGET_ON_RESET)
        if is_known if self._env_spec.reuse is None else self._env_spec.reuse:
            self._kept[count] = envs
        else:
            envs.close()
        return played

    def close(self) -> None:
        for envs in self._kept.values():
            envs.close()
