"""A pool of persistent worker processes."""

import contextlib
import pickle
import select
import selectors
import subprocess
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from evorun.compute import watching
from evorun.compute.processes import start_module
from evorun.support.errors import RunError

_CLOSING_SECONDS = 1.0
_PROCESS_BYTES = 300e6


class WorkerDied(RunError):
    """Its process has ended."""


class Pool(Protocol):
    """Workers that each hold one object, here or on a cluster."""

    @property
    def count(self) -> int: ...

    def start(self) -> None: ...

    def share(self, value: Any) -> Any:
        """What to put in requests in place of a value that many of them hold."""

    def map(self, method: str, requests: Iterable[tuple[Any, ...]], episodes: Sequence[int] = ()) -> list[Any]:
        """The method's result for each request, in order. A request goes to whichever worker is free.

        With the number of `episodes` in each request, the work is watched, and can end in `OutOfTime`.
        """

    def memory_needed(self, each: float) -> float:
        """On this machine, if each worker's object takes that many bytes."""

    def close(self) -> None: ...


class _Worker:
    def __init__(self, variables: dict[str, str]) -> None:
        self._process = start_module("evorun.compute.worker_main", **variables)
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self.replies = self._process.stdin, self._process.stdout

    def send(self, *request: Any) -> None:
        try:
            pickle.dump(request, self._requests)
            self._requests.flush()
        except BrokenPipeError:
            raise self._death() from None

    def receive(self, timeout: float | None = None) -> Any:
        if timeout is not None and not select.select([self.replies], [], [], timeout)[0]:
            raise TimeoutError
        try:
            result, traceback = pickle.load(self.replies)
        except (EOFError, pickle.UnpicklingError):
            raise self._death() from None
        if traceback:
            raise RunError(f"A worker raised an exception.\n\n{traceback}")
        return result

    def _death(self) -> WorkerDied:
        code = self._process.wait()
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return WorkerDied(f"A worker {how}. The environment may have crashed, or memory may have run out.")

    def dismiss(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()

    def reap(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_CLOSING_SECONDS)
        self._process.kill()
        self._process.wait()
        self.replies.close()


class WorkerPool:
    """Each worker holds one `make(*arguments)`. After an error or an interruption, only `close` may be called."""

    def __init__(
        self, count: int, make: Callable[..., Any], *arguments: Any, variables: dict[str, str] | None = None
    ) -> None:
        self.count, self._recipe, self._variables = count, (make, arguments), variables or {}
        self._workers: list[_Worker] = []

    def start(self) -> None:
        if self._workers:
            return
        self._workers.extend(_Worker(self._variables) for _ in range(self.count))
        for worker in self._workers:
            worker.send(*self._recipe)
        for worker in self._workers:
            worker.receive()

    def share(self, value: Any) -> Any:
        return value

    def memory_needed(self, each: float) -> float:
        return self.count * (_PROCESS_BYTES + each)

    def each(self, method: str, requests: list[tuple[Any, ...]], timeout: float | None = None) -> list[Any]:
        """As `map`, but request i goes to worker i."""
        self.start()
        for worker, request in zip(self._workers, requests, strict=True):
            worker.send(method, request)
        return [worker.receive(timeout) for worker in self._workers]

    def map(self, method: str, requests: Iterable[tuple[Any, ...]], episodes: Sequence[int] = ()) -> list[Any]:
        self.start()
        tasks = enumerate(requests)
        results: dict[int, Any] = {}
        with selectors.DefaultSelector() as busy:

            def assign(worker: _Worker) -> None:
                if task := next(tasks, None):
                    index, request = task
                    worker.send(method, request)
                    busy.register(worker.replies, selectors.EVENT_READ, (index, worker))

            for worker in self._workers:
                assign(worker)
            while busy.get_map():
                finished = 0
                for ready, _ in busy.select(watching.TICK_SECONDS):
                    index, worker = busy.unregister(ready.fileobj).data
                    results[index] = worker.receive()
                    assign(worker)
                    finished += episodes[index] if episodes else 0
                if episodes:
                    self._report(finished)
        return [results[index] for index in range(len(results))]

    def _report(self, finished: int) -> None:
        try:
            watching.played(finished)
        except watching.OutOfTime:
            self.close()  # the next request starts new workers
            raise

    def close(self) -> None:
        for worker in self._workers:
            worker.dismiss()
        while self._workers:
            self._workers.pop().reap()
