"""The Gymnasium back end for large policies: workers step the environments, and one device runs all networks."""

import numpy as np
import torch

from evorun.compute.arrays import HOST, placed
from evorun.compute.workers import WorkerPool
from evorun.environments.making import EnvMaker
from evorun.networks.batched import BatchedNetwork
from evorun.policies.normalizer import Normalizer, standardized
from evorun.policies.policy import PolicySpec
from evorun.populations import Population
from evorun.populations.kinds import GPU_BLOCK_FLOATS, gpu_block_bytes
from evorun.rollouts.arena import Record, episodes_of
from evorun.rollouts.interface import Episodes, Rollouts, Seeds, blocks
from evorun.rollouts.stepper import Stepper, Turn
from evorun.support.errors import Unsupported

# Not by the number of workers, and with ended episodes left in: a row's rounding depends on the batch's shape.
SIDE_BY_SIDE = 256
_ENVIRONMENT_BYTES = 5e6  # a guess


class BatchedRollouts(Rollouts):
    def __init__(self, env_maker: EnvMaker, spec: PolicySpec, workers: int, device: str) -> None:
        self.name, self._spec, self._device = env_maker.backend, spec, device
        self._pool = WorkerPool(min(workers, SIDE_BY_SIDE), Stepper, env_maker, spec)
        self._network, network = BatchedNetwork(spec.network, device), spec.network
        try:
            self._network.begin(torch.zeros(2, network.size, device=device), 1)
            self._network.forward(torch.zeros(2, 1, network.inputs, device=device))
        except RuntimeError as error:
            raise Unsupported(f"the network fails under torch.vmap ({str(error).splitlines()[0]})") from error

    def start(self) -> None:
        self._pool.start()

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        parts = blocks(population, seeds, GPU_BLOCK_FLOATS // self._spec.network.size, SIDE_BY_SIDE)
        return episodes_of([record for part in parts for record in self._play_block(*part, normalizer.to(HOST))])

    def _play_block(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> list[Record]:
        self._network.begin(torch.as_tensor(population.to(self._device).rows()), seeds.per_member)
        offsets, workers = seeds.offsets(population).ravel().tolist(), self._pool.count
        inputs = np.zeros((len(offsets), self._spec.network.inputs), np.float32)
        factors = [
            torch.as_tensor(factor, device=self._device)
            for factor in (normalizer.scale, normalizer.mixing)
            if factor is not None
        ]
        assigned = [{n: seeds.first + offsets[n] for n in range(w, len(offsets), workers)} for w in range(workers)]
        turns: list[Turn] = self._pool.each("begin", [(some, normalizer, seeds.max_steps) for some in assigned])
        records: dict[int, Record] = {}
        while True:
            for turn in turns:
                records |= turn.ended
                for number, centred in turn.observed.items():
                    inputs[number] = centred
            if len(records) == len(offsets):
                return [records[number] for number in range(len(offsets))]
            batch = torch.as_tensor(inputs, device=self._device).unflatten(0, (len(population), seeds.per_member))
            batch = standardized(batch, *factors) if self._spec.normalize else batch
            outputs = placed(self._network.forward(batch).flatten(0, 1), HOST)
            turns = self._pool.each("step", [({n: outputs[n] for n in turn.observed},) for turn in turns])

    def memory_needed(self) -> float:
        return self._pool.memory_needed(0) + SIDE_BY_SIDE * _ENVIRONMENT_BYTES

    def gpu_memory_needed(self, members: int) -> tuple[float, float]:
        return gpu_block_bytes(members, self._spec.network.size), 0

    def close(self) -> None:
        self._pool.close()
