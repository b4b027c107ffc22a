"""Plays episodes in a real Gymnasium environment, in this process."""

import sys
from collections.abc import Callable

from evorun.compute import watching
from evorun.compute.arrays import HOST
from evorun.environments.making import EnvMaker
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.populations import Population
from evorun.populations.noise import CHUNK_FLOATS
from evorun.rollouts.actors import Actor, TrainingActor
from evorun.rollouts.arena import Arena, Record, episodes_of
from evorun.rollouts.interface import Episodes, Rollouts, Seeds, blocks
from evorun.rollouts.tapes import Explorers, Recorder


class SerialRollouts(Rollouts):
    """What each worker runs. It is a back end by itself too, for too few episodes to start workers for."""

    def __init__(
        self, env_maker: EnvMaker, policy_spec: PolicySpec, actor: Callable[[PolicySpec], Actor] = TrainingActor
    ) -> None:
        self._env_maker, self._spec, self.name = env_maker, policy_spec, env_maker.backend
        self._make_actor = actor
        self._arena: Arena | None = None

    def start(self) -> None:
        if self._arena is None:
            self._actor, self._arena = self._make_actor(self._spec), Arena(self._env_maker, self._spec)

    def memory_needed(self) -> float:
        return 32 * self._spec.network.size

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        self.start()
        normalizer = normalizer.to(HOST)
        chunk, played = max(2, CHUNK_FLOATS // self._spec.network.size), []
        for part, some in blocks(population.to(HOST), seeds, chunk, chunk * seeds.per_member):
            for n, (parameters, offsets) in enumerate(zip(part.rows(), some.offsets(part).tolist(), strict=True)):
                self._actor.load(parameters)
                explorer = part.part(n, n + 1) if isinstance(part, Explorers) else None
                for offset in offsets:
                    played.append(self._episode(some.first + offset, seeds.max_steps, normalizer, explorer))
                    watching.played(1)
        return episodes_of(played)

    def _episode(self, seed: int, max_steps: int, normalizer: Normalizer, explorer: Explorers | None) -> Record:
        assert self._arena
        actor, had_torch = self._actor, "torch" in sys.modules
        recorder = Recorder.of(explorer, self._spec, seed, 1) if explorer else None
        send, act, action = self._arena.episode(seed, max_steps, recorder).send, actor.act, None
        actor.begin(normalizer)
        try:
            while True:
                observation, mask = send(action)
                action = act(observation, mask)
        except StopIteration as end:
            record: Record = end.value, *actor.seen(end.value.length)
        # An environment that has only now imported torch drew from it unseeded.
        is_sound = had_torch or "torch" not in sys.modules
        return record if is_sound else self._episode(seed, max_steps, normalizer, explorer)

    def close(self) -> None:
        if self._arena:
            self._arena.close()
