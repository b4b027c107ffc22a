"""The back end for an environment's own `vector_entry_point`."""

import itertools
from collections.abc import Callable

import numpy as np

from evorun.compute.arrays import HOST, Array
from evorun.compute.workers import Pool
from evorun.environments.making import EnvSpec
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.populations import MirroredPopulation, Population
from evorun.rollouts.interface import Episodes, Rollouts, Seeds, Share
from evorun.rollouts.vector_player import VectorPlayer

_BATCH_FLOATS = 2**25  # of members' parameters in a worker


class VectorRollouts(Rollouts):
    """A vector has one seed for all its episodes, so which share one must not depend on the workers.

    The two members of a mirrored pair are at the same place in two vectors with the same seed, and so start alike.
    """

    name = "vector"

    def __init__(
        self, env_spec: EnvSpec, spec: PolicySpec, step_limit: int, most_envs: int, make_pool: Callable[..., Pool]
    ) -> None:
        self._pool, self._most_envs, self._size = (
            make_pool(VectorPlayer, env_spec, spec, step_limit),
            most_envs,
            spec.network.size,
        )

    def start(self) -> None:
        self._pool.start()

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        population, shared = population.to(HOST), self._pool.share(normalizer.to(HOST))
        members, episodes = range(len(population)), range(seeds.per_member)
        sides = 2 if isinstance(population, MirroredPopulation) else 1
        size = sides * max(1, min(self._most_envs // len(episodes), _BATCH_FLOATS // self._size))
        requests, order = [], list[Array]()
        for member, episode, side in itertools.product(members[::size], episodes[:: self._most_envs], range(sides)):
            share, chosen = (
                Share(members[member:][:size], episodes[episode:][: self._most_envs]),
                slice(side, None, sides),
            )
            part, some = share.of(population, seeds)
            requests.append((part, chosen, some, shared))
            order.append(np.add.outer(np.array(share.members[chosen]) * len(episodes), share.episodes).ravel())
        played, places = self._pool.map("play", requests, list(map(len, order))), np.concatenate(order).argsort()
        return Episodes.joined(played).mapped(lambda column: column[places])

    def memory_needed(self) -> float:
        return self._pool.memory_needed(16 * min(max(_BATCH_FLOATS, self._size), self._most_envs * self._size))

    def close(self) -> None:
        self._pool.close()
