"""Gathers single requests from many threads into batches."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

Request = TypeVar("Request")
Answer = TypeVar("Answer")
DEADLINE_SECONDS = 0.001


class Closed(RuntimeError):
    def __init__(self) -> None:
        super().__init__("the evaluator is closed")


class Batcher(Generic[Request, Answer]):
    """Its runner threads start with the first request."""

    def __init__(
        self, answer_all: Callable[[list[Request]], list[Answer]], batch_size: int, runners: int, capacity: int
    ) -> None:
        self._answer_all, self._batch_size, self._capacity = answer_all, batch_size, capacity
        self._queue: deque[tuple[Request, Future[Answer]]] = deque()
        self._changed = threading.Condition()
        self._collecting = threading.Lock()  # two runners collecting at once would get half a batch each
        self._unstarted = [threading.Thread(target=self._run, daemon=True) for _ in range(runners)]
        self.closed = False

    def ask(self, request: Request) -> Answer:
        """Waits for room in the queue, and then for the answer."""
        answer: Future[Answer] = Future()
        with self._changed:
            self._changed.wait_for(lambda: self.closed or len(self._queue) < self._capacity)
            if self.closed:
                raise Closed
            while self._unstarted:
                self._unstarted.pop().start()
            self._queue.append((request, answer))
            self._changed.notify_all()
        return answer.result()

    def close(self) -> None:
        """Fails the queued requests and later ones. A batch that has left the queue is still answered."""
        with self._changed:
            self.closed = True
            while self._queue:
                self._queue.popleft()[1].set_exception(Closed())
            self._changed.notify_all()

    def _collect(self) -> list[tuple[Request, Future[Answer]]]:
        batch: list[tuple[Request, Future[Answer]]] = []
        with self._collecting, self._changed:
            self._changed.wait_for(lambda: self.closed or self._queue)
            deadline = time.monotonic() + DEADLINE_SECONDS
            while self._queue and len(batch) < self._batch_size:
                batch.append(self._queue.popleft())
                self._changed.notify_all()
                if len(batch) < self._batch_size:
                    self._changed.wait_for(lambda: self.closed or self._queue, deadline - time.monotonic())
        return batch

    def _run(self) -> None:
        while not self.closed:
            if batch := self._collect():
                requests, futures = zip(*batch, strict=True)
                try:
                    answers = list(zip(futures, self._answer_all(list(requests)), strict=True))
                except BaseException as error:
                    for future in futures:
                        future.set_exception(error)
                else:
                    for future, answer in answers:
                        future.set_result(answer)
