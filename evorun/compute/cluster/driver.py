"""Ray's driver, in a helper process.

Ray takes over signals, keeps trying a dead address for many minutes, and exits without a word when its own node
dies. The process that holds a run's state must survive all that.
"""

import functools
import math
import os
import time
from collections import Counter, deque
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayActorError, RayError
from rich.text import Text

from evorun.compute.cluster.serving import Server, Shared
from evorun.compute.processes import ONE_THREAD

_REPORT_SECONDS = 1.0
# Either can add folders and variables to what Ray sends to the nodes.
_ADDING_TO_UPLOADS = ("RAY_RUNTIME_ENV_HOOK", "RAY_JOB_CONFIG_JSON_ENV_VAR")


class _Failure(Exception):
    """The run cannot go on."""


class Driver:
    """Keeps an actor on each CPU, and deals requests to them. Those of a dead one are dealt again.

    As plain tasks, requests would need none of this, but Ray's scheduler can leave a node idle for seconds.
    """

    def __init__(self, recipe: bytes, limit: int, retries: int) -> None:
        self._packed_recipe, self._limit, self._retries = recipe, limit, retries
        self._wanted, self._counted_at = 1, -math.inf
        self._arriving: dict[Any, Any] = {}  # actors that have yet to show that they run, by the reply that will
        self._loads: dict[Any, int] = {}  # the others, with how many requests each holds
        self._running: dict[Any, tuple[Any, int]] = {}  # by reply: the actor, and the request's number
        self._waiting: deque[int] = deque()
        for output in (1, 2):  # Ray keeps its logs in files too
            os.dup2(os.open(os.devnull, os.O_WRONLY), output)

    def join(self, address: str, folder: str | None) -> str | None:
        """Workers start in a copy of `folder`. Returns what went wrong, if anything did."""
        runtime_env = {"env_vars": ONE_THREAD, **({"working_dir": folder} if folder else {})}
        for name in _ADDING_TO_UPLOADS:
            os.environ.pop(name, None)
        try:
            ray.init(address, log_to_driver=False, runtime_env=runtime_env)
        except Exception as error:
            return " ".join(str(error).split()).rstrip(".") or type(error).__name__
        self._recipe = ray.put(self._packed_recipe)
        self._server: Any = ray.remote(Server).options(num_cpus=1, enable_task_events=False)
        return None

    def census(self) -> tuple[int, int]:
        """How many workers there are, and how many there should be."""
        if time.monotonic() > self._counted_at + _REPORT_SECONDS:
            self._wanted = max(1, min(self._limit, int(ray.cluster_resources().get("CPU", 0))))
            self._counted_at = time.monotonic()
        return len(self._loads), self._wanted

    def begin(self, method: str | None, requests: list[list[bytes | Shared]]) -> list[bytes] | str | None:
        """Returns as `go_on` does."""
        put = functools.cache(lambda shared: ray.put(shared.pickled))  # Ray sends it once to each node that needs it
        self._calls = [[method, *(put(p) if isinstance(p, Shared) else p for p in parts)] for parts in requests]
        self._waiting, self._results, self._losses = deque(range(len(requests))), dict[int, bytes](), Counter[int]()
        return self.go_on()

    def go_on(self) -> list[bytes] | str | None:
        """The results in order, or what went wrong, or after a while None."""
        deadline = time.monotonic() + _REPORT_SECONDS
        try:
            while True:
                self._hire()
                self._deal()
                self._collect(patience=bool(self._calls))
                if len(self._results) == len(self._calls):
                    return [self._results[number] for number in range(len(self._calls))]
                if time.monotonic() > deadline:
                    return None
        except _Failure as failure:
            return str(failure)

    def finished(self) -> list[int]:
        return list(self._results)

    def abandon(self) -> None:
        """The workers that are busy are replaced."""
        for actor in {actor for actor, _ in self._running.values()}:
            ray.kill(actor)
            self._loads.pop(actor, None)
        self._running.clear()

    def _hire(self) -> None:
        for _ in range(self.census()[1] - len(self._loads) - len(self._arriving)):
            self._await(self._server.remote(self._recipe))

    def _await(self, actor: Any) -> None:
        self._arriving[actor.__ray_ready__.remote()] = actor

    def _deal(self) -> None:
        """A second request spares a worker the wait for its next, but near the end could hold up one that is free."""
        for load, kept_back in ((0, 0), (1, len(self._loads))):
            for actor in [actor for actor, held in self._loads.items() if held == load]:
                if len(self._waiting) <= kept_back:
                    break
                number = self._waiting.popleft()
                self._running[actor.serve.remote(*self._calls[number])] = actor, number
                self._loads[actor] += 1

    def _collect(self, patience: bool) -> None:
        if not (awaited := [*self._running, *self._arriving]):
            return
        ray.wait(awaited, timeout=_REPORT_SECONDS * patience)
        for reply in ray.wait(awaited, num_returns=len(awaited), timeout=0)[0]:
            actor, number = self._running.pop(reply, None) or (self._arriving.pop(reply), None)
            try:
                answer = ray.get(reply)
            except RayError as error:
                self._lose(actor, number, error)
                continue
            if number is None:
                self._loads[actor] = 0
            elif isinstance(answer, str):
                raise _Failure(answer)
            else:
                self._results[number] = answer
                if actor in self._loads:
                    self._loads[actor] -= 1

    def _lose(self, actor: Any, number: int | None, error: RayError) -> None:
        details = Text.from_ansi(str(error)).plain  # Ray colours its messages
        if getattr(error, "actor_init_failed", False):
            raise _Failure(f"A node cannot load evorun. Install it on every node.\n\n{details}")
        if number is None and not isinstance(error, RayActorError | OutOfMemoryError):
            raise _Failure(f"The cluster cannot start a worker.\n\n{details}")
        ray.kill(actor)  # it may only be out of reach, and must not keep its CPU
        self._loads.pop(actor, None)
        # Idle workers may have died with it, and a request must not use up its retries in finding that out.
        for idle in [other for other, held in self._loads.items() if not held]:
            del self._loads[idle]
            self._await(idle)
        if number is not None:
            self._losses[number] += 1
            if self._losses[number] > self._retries:
                raise _Failure(
                    f"The same episodes lost their worker {self._losses[number]} times. "
                    f"The environment may have crashed, or memory may have run out.\n\n{details}"
                )
            self._waiting.appendleft(number)

    def close(self) -> None:
        ray.shutdown()
