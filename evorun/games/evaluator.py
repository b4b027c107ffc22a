"""Values and priors of positions from one network: cached, batched, and safe to share among threads."""

import copy
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from evorun.config.options import Count, Whole, checked
from evorun.games.batching import Batcher, Closed
from evorun.games.cache import ShardedCache
from evorun.games.rules import Encoder, Game, Position, State
from evorun.games.search import Evaluation


class Statistics(NamedTuple):
    cache_hits: int
    cache_misses: int
    cache_size: int
    batch_sizes: Counter[int]  # how many batches had each number of distinct positions

    @property
    def mean_batch_size(self) -> float:
        return sum(size * count for size, count in self.batch_sizes.items()) / max(1, self.batch_sizes.total())


class _Weights(NamedTuple):
    version: int
    replicas: list[nn.Module]  # one a device, never changed: an update makes new ones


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
        cache_shards: Count = 8,
        runners: Count = 1,
        queue_size: Count = 1024,
        devices: Sequence[str | torch.device] = ("cpu",),
    ) -> None:
        if not devices:
            raise ValueError("devices must name at least one device")
        self.encoder, self._batch_size = Encoder(game), batch_size
        self._outputs, self._max_utility = game.num_distinct_actions() + 1, game.max_utility()
        self._devices, self._busy = list(devices), [0] * len(devices)
        self._weights = _Weights(0, [copy.deepcopy(network).to(device).eval() for device in devices])
        self._cache: ShardedCache[Evaluation] = ShardedCache(cache_size, cache_shards)
        self._batcher = Batcher(self.compute, batch_size, runners, queue_size)
        self._batch_sizes: Counter[int] = Counter()
        self._lock = threading.Lock()

    def inference(self, state: State) -> Evaluation:
        """For a state with a player to move. Calls from many threads are gathered into batches."""
        position = self._position(state)
        if known := self.lookup(position):
            return known
        return self.compute([position])[0] if self._batch_size == 1 else self._batcher.ask(position)

    def inference_many(self, states: Sequence[State]) -> list[Evaluation]:
        """The same for a whole list, in the caller's thread and with no wait."""
        positions = list(map(self._position, states))
        known = list(map(self.lookup, positions))
        computed = iter(self.compute([position for position, hit in zip(positions, known, strict=True) if not hit]))
        return [hit or next(computed) for hit in known]

    def evaluate(self, state: State) -> NDArray[np.float64]:
        """Both players' expected returns, in the game's own units."""
        if state.is_terminal():
            return np.array(state.returns())
        if state.is_chance_node():
            outcomes = state.chance_outcomes()
            return np.sum([chance * self.evaluate(_likeliest(state.child(o))) for o, chance in outcomes], axis=0)
        value = self.inference(state).value * self._max_utility
        return np.array([value, -value] if state.current_player() == 0 else [-value, value])

    def prior(self, state: State) -> list[tuple[int, float]]:
        if state.is_chance_node():
            return list(state.chance_outcomes())
        return [] if state.is_terminal() else list(zip(state.legal_actions(), self.inference(state).prior, strict=True))

    def update_weights(self, weights: Mapping[str, Tensor]) -> None:
        """From a `state_dict`. No call that starts after this returns gets an answer of the old weights."""
        replicas = copy.deepcopy(self._weights.replicas)
        for replica in replicas:
            replica.load_state_dict(weights)
        with self._lock:
            self._weights = _Weights(self._weights.version + 1, replicas)
        self._cache.clear()

    def statistics(self) -> Statistics:
        with self._lock:
            return Statistics(*self._cache.counts(), self._batch_sizes.copy())

    def reset_statistics(self) -> None:
        with self._lock:
            self._cache.reset_counts()
            self._batch_sizes.clear()

    def close(self) -> None:
        self._batcher.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def lookup(self, position: Position) -> Evaluation | None:
        # With the version in the key, an answer that was under way during an update is never found.
        return self._cache.get((self._weights.version, position))

    def compute(self, positions: list[Position]) -> list[Evaluation]:
        """Ask the network about each distinct position, and cache the answers."""
        weights = self._weights
        rows: dict[Position, int] = {}
        places = [rows.setdefault(position, len(rows)) for position in positions]
        distinct, answers = list(rows), []
        for start in range(0, len(distinct), self._batch_size):
            batch = distinct[start : start + self._batch_size]
            answers += _evaluations(self._forward(weights, batch), batch)
        for position, answer in zip(distinct, answers, strict=True):
            self._cache.put((weights.version, position), answer)
        return [answers[place] for place in places]

    def _position(self, state: State) -> Position:
        if self._batcher.closed:
            raise Closed
        if state.current_player() < 0:
            raise ValueError("no player is to move in this state; `evaluate` and `prior` take any state")
        return self.encoder.position(state)

    def _forward(self, weights: _Weights, batch: list[Position]) -> NDArray[np.float32]:
        # Always a full batch: a row's rounding depends on the batch's size, and sizes depend on timing.
        inputs = torch.from_numpy(self.encoder.inputs(batch, self._batch_size))
        with self._lock:
            device = self._busy.index(min(self._busy))
            self._busy[device] += 1
            self._batch_sizes[len(batch)] += 1
        try:
            with torch.inference_mode():
                outputs: NDArray[np.float32] = weights.replicas[device](inputs.to(self._devices[device])).cpu().numpy()
        finally:
            with self._lock:
                self._busy[device] -= 1
        if outputs.shape != (self._batch_size, self._outputs):
            raise ValueError(f"the network must return [batch, {self._outputs}], not {list(outputs.shape)}")
        return outputs


def _likeliest(state: Any) -> Any:
    """Past further chance nodes, whose whole expectation could take exponential time."""
    while state.is_chance_node():
        state.apply_action(max(state.chance_outcomes(), key=lambda outcome: outcome[1])[0])
    return state


def _evaluations(outputs: NDArray[np.float32], batch: list[Position]) -> list[Evaluation]:
    """A softmax over each row's legal actions, for all rows at once."""
    counts = np.array([len(position.actions) for position in batch])
    ends = counts.cumsum()
    starts, rows = ends - counts, np.arange(len(batch)).repeat(counts)
    logits = outputs[rows, np.fromiter(chain.from_iterable(position.actions for position in batch), np.intp)]
    odds = np.exp(logits - np.maximum.reduceat(logits, starts)[rows])
    priors = tuple((odds / np.add.reduceat(odds, starts)[rows]).tolist())
    values = np.tanh(outputs[: len(batch), -1]).tolist()
    return [
        Evaluation(v, priors[start:end]) for v, start, end in zip(values, starts.tolist(), ends.tolist(), strict=True)
    ]
