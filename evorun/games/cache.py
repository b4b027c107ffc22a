"""A least-recently-used cache in shards, so that threads seldom wait for each other."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class _Shard(Generic[Value]):
    def __init__(self, capacity: int) -> None:
        self.capacity, self.lock = capacity, threading.Lock()
        self.entries: OrderedDict[Hashable, Value] = OrderedDict()
        self.hits = self.misses = 0


class ShardedCache(Generic[Value]):
    """Holds at most `capacity` entries in all; with 0 it holds none."""

    def __init__(self, capacity: int, shards: int) -> None:
        count = max(1, min(shards, capacity))
        self._shards: list[_Shard[Value]] = [_Shard((capacity + index) // count) for index in range(count)]

    def get(self, key: Hashable) -> Value | None:
        shard = self._shards[hash(key) % len(self._shards)]
        with shard.lock:
            value = shard.entries.get(key)
            if value is None:
                shard.misses += 1
            else:
                shard.hits += 1
                shard.entries.move_to_end(key)
        return value

    def put(self, key: Hashable, value: Value) -> None:
        shard = self._shards[hash(key) % len(self._shards)]
        with shard.lock:
            shard.entries[key] = value
            if len(shard.entries) > shard.capacity:
                shard.entries.popitem(last=False)

    def clear(self) -> None:
        for shard in self._shards:
            with shard.lock:
                shard.entries.clear()

    def reset_counts(self) -> None:
        for shard in self._shards:
            with shard.lock:
                shard.hits = shard.misses = 0

    def counts(self) -> tuple[int, int, int]:
        """Hits, misses and entries."""
        hits, misses, sizes = zip(*((s.hits, s.misses, len(s.entries)) for s in self._shards), strict=True)
        return sum(hits), sum(misses), sum(sizes)
