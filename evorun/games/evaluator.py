"""Values and priors of positions from one network: cached, batched, and safe to share among threads."""

import copy
import math
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from evorun.config.options import Count, Whole, checked
from evorun.games.batching import Batcher, Closed
from evorun.games.cache import Cache
from evorun.games.forward import Forward, forward_of
from evorun.games.positions import HITS, MISSES, UNKNOWN, Batch, Encoder, Game, State

_ROUND_ROWS = 8  # torch prepares its operations anew for each size of batch


class Evaluation(NamedTuple):
    value: float  # in [−1, 1], for the player to move
    prior: tuple[float, ...]  # in the order of the legal actions


class Statistics(NamedTuple):
    cache_hits: int
    cache_misses: int
    cache_size: int
    batch_sizes: Counter[int]  # how many batches had each number of distinct positions

    @property
    def mean_batch_size(self) -> float:
        return sum(size * count for size, count in self.batch_sizes.items()) / max(1, self.batch_sizes.total())


class _Version(NamedTuple):
    """An update makes a new one, so an answer that was under way goes into a cache that is no longer read."""

    forwards: list[Forward]  # one a device
    cache: Cache


class PolicyValueEvaluator:
    """`network` maps [batch, *Encoder(game).shape] to a logit for each action and then one for the value.

    It is copied; `update_weights` changes the copies. `evaluate` and `prior` are OpenSpiel's `mcts.Evaluator`.
    """

    @checked
    def __init__(
        self,
        game: Game,
        network: nn.Module,
        batch_size: Count = 1,
        cache_size: Whole = 2**16,
        cache_shards: Count = 8,  # unused: the cache's one lock is held for a microsecond
        runners: Count = 1,
        queue_size: Count = 1024,
        devices: Sequence[str | torch.device] = ("cpu",),
    ) -> None:
        if not devices:
            raise ValueError("devices must name at least one device")
        self.encoder, self._batch_size, self._cache_size = Encoder(game), batch_size, cache_size
        self._devices, self._busy = list(devices), [0] * len(devices)
        self._network = copy.deepcopy(network).eval()
        self._version = self._version_of(self._network)
        self._batcher = Batcher(self._gathered, batch_size, runners, queue_size)
        self._hits = self._misses = 0
        self._batch_sizes: Counter[int] = Counter()
        self._lock, self._of_thread = threading.Lock(), threading.local()

    def inference(self, state: State) -> Evaluation:
        """For a state with a player to move. Calls from many threads are gathered into batches."""
        batch = self._checked_batch([state])
        version = self._look_up(batch)
        if batch.counts[UNKNOWN] and self._batch_size > 1:
            return self._batcher.ask(state)
        self._compute(batch, version)
        return _evaluation(batch, 0)

    def inference_many(self, states: Sequence[State]) -> list[Evaluation]:
        """The same for a whole list, in the caller's thread and with no wait."""
        if not states:
            return []
        self.answer(batch := self._checked_batch(states))
        return [_evaluation(batch, row) for row in range(len(states))]

    def answer(self, batch: Batch, padded: bool = True) -> None:
        """The same in place, for a search. If its batches never depend on timing, they need not be `padded`."""
        self._compute(batch, self._look_up(batch), padded)

    def evaluate(self, state: State) -> NDArray[np.float64]:
        """Both players' expected returns, in the game's own units."""
        if state.is_terminal():
            return np.array(state.returns())
        if state.is_chance_node():
            outcomes = state.chance_outcomes()
            return np.sum([chance * self.evaluate(_likeliest(state.child(o))) for o, chance in outcomes], axis=0)
        value = self.inference(state).value * self.encoder.game.max_utility()
        return np.array([value, -value] if state.current_player() == 0 else [-value, value])

    def prior(self, state: State) -> list[tuple[int, float]]:
        if state.is_chance_node():
            return list(state.chance_outcomes())
        return [] if state.is_terminal() else list(zip(state.legal_actions(), self.inference(state).prior, strict=True))

    def update_weights(self, weights: Mapping[str, Tensor]) -> None:
        """From a `state_dict`. No call that starts after this returns gets an answer of the old weights."""
        network = copy.deepcopy(self._network)
        network.load_state_dict(weights)
        self._version = self._version_of(network)

    def statistics(self) -> Statistics:
        with self._lock:
            return Statistics(self._hits, self._misses, len(self._version.cache), self._batch_sizes.copy())

    def reset_statistics(self) -> None:
        with self._lock:
            self._hits = self._misses = 0
            self._batch_sizes.clear()

    def clear_cache(self) -> None:
        with self._lock:
            self._version.cache.clear()

    def close(self) -> None:
        self._batcher.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _version_of(self, network: nn.Module) -> _Version:
        shape, actions = self.encoder.shape, self.encoder.game.num_distinct_actions()
        forwards = [forward_of(copy.deepcopy(network).to(d), shape, actions + 1, d) for d in self._devices]
        return _Version(forwards, Cache(self._cache_size, math.prod(shape), actions))

    def _checked_batch(self, states: Sequence[State]) -> Batch:
        if self._batcher.closed:
            raise Closed
        if any(state.current_player() < 0 for state in states):
            raise ValueError("no player is to move in this state; `evaluate` and `prior` take any state")
        return self._batch_of(states)

    def _batch_of(self, states: Sequence[State]) -> Batch:
        batch = getattr(self._of_thread, "batch", None)
        if batch is None or batch.room < len(states):
            batch = self._of_thread.batch = Batch(self.encoder, len(states))
        batch.fill(states)
        return batch

    def _gathered(self, states: list[State]) -> list[Evaluation]:
        batch = self._batch_of(states)
        self._compute(batch, self._look_up(batch, counted=False))  # each has been, in its own thread
        return [_evaluation(batch, row) for row in range(len(states))]

    def _look_up(self, batch: Batch, counted: bool = True) -> _Version:
        with self._lock:
            (version := self._version).cache.look_up(batch)
            if counted:
                self._hits += batch.counts[HITS]
                self._misses += batch.counts[MISSES]
        return version

    def _compute(self, batch: Batch, version: _Version, padded: bool = True) -> None:
        """A row's rounding can depend on its batch's size, which padding holds still."""
        if not (unknown := batch.counts[UNKNOWN]):
            return
        for start in range(0, unknown, self._batch_size):
            size = min(unknown - start, self._batch_size)
            with self._lock:
                device = self._busy.index(min(self._busy))
                self._busy[device] += 1
                self._batch_sizes[size] += 1
            try:
                rows = self._batch_size if padded else size + -size % _ROUND_ROWS
                version.forwards[device](batch, start, start + size, rows)
            finally:
                with self._lock:
                    self._busy[device] -= 1
        with self._lock:
            version.cache.enter(batch)


def _evaluation(batch: Batch, row: int) -> Evaluation:
    positions = batch.positions
    return Evaluation(positions.values.item(row), tuple(positions.priors[batch.moves_of(row)].tolist()))


def _likeliest(state: Any) -> Any:
    """Past further chance nodes, whose whole expectation could take exponential time."""
    while state.is_chance_node():
        state.apply_action(max(state.chance_outcomes(), key=lambda outcome: outcome[1])[0])
    return state
