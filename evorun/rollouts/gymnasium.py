"""The back end for any Gymnasium environment: persistent worker processes."""

import contextlib
import pickle
import selectors
import subprocess
from collections.abc import Iterator
from typing import Any

from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.populations import DensePopulation, Population
from evorun.rollouts.environments import EnvSpec
from evorun.rollouts.interface import Episodes, Seeds
from evorun.support.errors import RunError
from evorun.support.processes import start_module

_WORKER_BYTES = 150e6
_CLOSING_SECONDS = 1.0


class _Worker:
    def __init__(self) -> None:
        self._process = start_module("evorun.rollouts.worker")
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self.replies = self._process.stdin, self._process.stdout

    def send(self, *request: Any) -> None:
        try:
            pickle.dump(request, self._requests)
            self._requests.flush()
        except BrokenPipeError:
            raise self._death() from None

    def receive(self) -> Any:
        try:
            reply = pickle.load(self.replies)
        except (EOFError, pickle.UnpicklingError):
            raise self._death() from None
        if isinstance(reply, str):
            raise RunError(f"The environment raised an exception in a worker.\n\n{reply}")
        return reply

    def _death(self) -> RunError:
        code = self._process.wait()
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return RunError(f"A worker {how}. The environment may have crashed, or memory may have run out.")

    def dismiss(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()

    def reap(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_CLOSING_SECONDS)
        self._process.kill()
        self._process.wait()
        self.replies.close()


class GymnasiumRollouts:
    name = "gymnasium"

    def __init__(self, env_spec: EnvSpec, policy_spec: PolicySpec, workers: int) -> None:
        self._env_spec, self._policy_spec, self._count = env_spec, policy_spec, workers
        self._workers: list[_Worker] = []

    def start(self) -> None:
        if self._workers:
            return
        self._workers.extend(_Worker() for _ in range(self._count))
        for worker in self._workers:
            worker.send(self._env_spec, self._policy_spec)
        for worker in self._workers:
            worker.receive()

    def play(self, population: Population, seeds: Seeds, normalizer: Normalizer) -> Episodes:
        self.start()
        tasks = enumerate(self._tasks(population, seeds))
        results: dict[int, Episodes] = {}
        with selectors.DefaultSelector() as busy:

            def assign(worker: _Worker) -> None:
                if task := next(tasks, None):
                    index, request = task
                    worker.send(*request, normalizer)
                    busy.register(worker.replies, selectors.EVENT_READ, (index, worker))

            for worker in self._workers:
                assign(worker)
            while busy.get_map():
                for ready, _ in busy.select():
                    index, worker = busy.unregister(ready.fileobj).data
                    results[index] = worker.receive()
                    assign(worker)
        return Episodes.joined([results[index] for index in range(len(results))])

    def _tasks(self, population: Population, seeds: Seeds) -> Iterator[tuple[Population, Seeds]]:
        """Shrinking shares: few messages at first, and no worker left waiting long at the end."""
        alone = len(population) == 1  # as in evaluation, where its episodes are shared out instead
        start, total = 0, seeds.per_member if alone else len(population)
        while start < total:
            share = max(1, (total - start) // (2 * self._count))
            if alone:
                first = seeds.first + int(seeds.offsets(population)[0, start])
                yield DensePopulation(population.rows()), Seeds(first, share)
            else:
                yield population.part(start, start + share), seeds
            start += share

    def memory_needed(self) -> int:
        return int(self._count * (_WORKER_BYTES + 32 * self._policy_spec.architecture.size))

    def close(self) -> None:
        for worker in self._workers:
            worker.dismiss()
        while self._workers:
            self._workers.pop().reap()
