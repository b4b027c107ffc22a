"""The Gymnasium back end for large policies: workers step the environments, and one device runs all networks."""

import numpy as np

from evorun.compute import watching
from evorun.compute.arrays import HOST
from evorun.compute.workers import WorkerPool
from evorun.environments.making import EnvMaker
from evorun.networks.batched import BatchedNetwork
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.populations import Population
from evorun.populations.kinds import GPU_BLOCK_FLOATS, gpu_block_bytes
from evorun.rollouts.arena import Record, episodes_of
from evorun.rollouts.interface import Episodes, Rollouts, Seeds, blocks
from evorun.rollouts.stepper import Stepper, Turn

# Not by the number of workers, and with ended episodes left in: a row's rounding depends on the batch's shape.
SIDE_BY_SIDE = 256
_ENVIRONMENT_BYTES = 5e6  # a guess


class BatchedRollouts(Rollouts):
    def __init__(self, env_maker: EnvMaker, spec: PolicySpec, workers: int, device: str) -> None:
        self.name, self._spec, self._device = env_maker.backend, spec, device
        self._pool = WorkerPool(min(workers, SIDE_BY_SIDE), Stepper, env_maker, spec)
        self._network = BatchedNetwork(spec.network, device)

    def start(self) -> None:
        self._pool.start()

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        parts = blocks(population, seeds, GPU_BLOCK_FLOATS // self._spec.network.size, SIDE_BY_SIDE)
        return episodes_of([record for part in parts for record in self._play_block(*part, normalizer.to(HOST))])

    def _play_block(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> list[Record]:
        self._network.begin(population.to(self._device).rows(), seeds.per_member)
        offsets, workers = seeds.offsets(population).ravel().tolist(), self._pool.count
        inputs = np.zeros((len(offsets), self._spec.network.inputs), np.float32)
        assigned = [{n: seeds.first + offsets[n] for n in range(w, len(offsets), workers)} for w in range(workers)]
        turns: list[Turn] = self._pool.each("begin", [(some, normalizer, seeds.max_steps) for some in assigned])
        records: dict[int, Record] = {}
        while True:
            for turn in turns:
                records |= turn.ended
                for number, row in turn.inputs.items():
                    inputs[number] = row
            watching.played(sum(len(turn.ended) for turn in turns))
            if len(records) == len(offsets):
                return [records[number] for number in range(len(offsets))]
            outputs = self._network.forward(inputs)
            turns = self._pool.each("step", [({n: outputs[n] for n in turn.inputs},) for turn in turns])

    def memory_needed(self) -> float:
        return self._pool.memory_needed(0) + SIDE_BY_SIDE * _ENVIRONMENT_BYTES

    def gpu_memory_needed(self, members: int) -> tuple[float, float]:
        return gpu_block_bytes(members, self._spec.network.size), 0

    def close(self) -> None:
        self._pool.close()
