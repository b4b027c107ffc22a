"""A least-recently-used cache of the network's answers, as arrays that kernels read a whole batch from.

A key is two sums of a position's 32-bit words, each times a random 64-bit factor. Two positions share both with a
chance of at most 2⁻⁶⁶.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from evorun.compiler.cache import Kernel, load_kernel, packed
from evorun.compiler.lanes import Bits, Floats, Indices, inlined
from evorun.games.positions import HITS, MISSES, ROWS, UNKNOWN, WIDEST, Batch, Positions

_RING = 0  # not an entry: it joins the newest to the oldest, and ends a bucket's chain
_MOST_ENTRIES = 2**24
_HALF = np.uint64(32)


class Entries(NamedTuple):
    """Numbered from 1."""

    capacity: int
    used: Indices  # one number
    factors: Bits  # two for each input, and then for each action
    bucket_mask: int
    first_in_bucket: Indices
    next_in_bucket: Indices
    older: Indices
    newer: Indices
    keys: Bits
    width: int
    answers: Floats  # `width` each: the value, and then the priors. It grows as needed.


class Cache:
    """With a capacity of 0 it holds nothing, and still finds a batch's distinct positions. It has no lock."""

    def __init__(self, capacity: int, input_size: int, actions: int) -> None:
        self._look_up, self._enter = load_kernel(cache_lookup_kernel), load_kernel(cache_entry_kernel)
        capacity = min(capacity, _MOST_ENTRIES)
        buckets, rows = 1 << capacity.bit_length(), capacity + 1
        self._entries = Entries(
            capacity=capacity,
            used=np.zeros(1, np.int32),
            factors=_factors(2 * (input_size + actions)),
            bucket_mask=buckets - 1,
            first_in_bucket=np.zeros(buckets, np.int32),
            next_in_bucket=np.zeros(rows, np.int32),
            older=np.zeros(rows, np.int32),
            newer=np.zeros(rows, np.int32),
            keys=np.zeros(2 * rows, np.uint64),
            width=1,
            answers=np.zeros((1, 1), np.float32),
        )
        self._packed, self._used = packed(self._entries), self._entries.used.data

    def __len__(self) -> int:
        return self._used[0]

    def clear(self) -> None:
        entries = self._entries
        entries.used[0] = entries.older[_RING] = entries.newer[_RING] = 0
        entries.first_in_bucket.fill(_RING)

    def look_up(self, batch: Batch) -> None:
        """Answer the rows that it knows, and list the others as `unknown`."""
        self._look_up(self._packed, batch.packed)

    def enter(self, batch: Batch) -> None:
        """Answer the other rows from the network's outputs, and keep those answers."""
        rows, width = self._used[0] + batch.counts[UNKNOWN] + 1, batch.counts[WIDEST] + 1
        old = self._entries.answers
        if min(rows, self._entries.capacity + 1) > len(old) or width > self._entries.width:
            shape = min(4 * rows, self._entries.capacity + 1), max(1 << (width - 1).bit_length(), self._entries.width)
            answers = np.zeros(shape, np.float32)
            answers[: len(self) + 1, : old.shape[1]] = old[: len(self) + 1]
            self._entries = self._entries._replace(width=shape[1], answers=answers)
            self._packed = packed(self._entries)
        self._enter(self._packed, batch.packed)


@functools.cache
def _factors(count: int) -> Bits:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)


def cache_lookup_kernel() -> Kernel:
    def look_up(entries_at: tuple[Entries], positions_at: tuple[Positions]) -> None:
        entries, positions = entries_at[0], positions_at[0]
        counts = positions.counts
        counts[UNKNOWN] = counts[HITS] = counts[MISSES] = 0
        for slot in range(2 * counts[ROWS]):
            positions.seen[slot] = -1
        for row in range(counts[ROWS]):
            positions.answered_by[row] = -1
            if positions.players[row] >= 0:
                _hash(entries, positions, row)
                entry = _find(entries, positions.keys, row)
                if entry:
                    _recall(entries, entry, positions, row)
                    counts[HITS] += 1
                else:
                    positions.answered_by[row] = _first_alike(positions, row)
                    counts[MISSES] += 1

    return look_up


def cache_entry_kernel() -> Kernel:
    def enter(entries_at: tuple[Entries], positions_at: tuple[Positions]) -> None:
        entries, positions = entries_at[0], positions_at[0]
        for index in range(positions.counts[UNKNOWN]):
            row = positions.unknown[index]
            _answer(positions, row, index * positions.output_size)
            if entries.capacity and not _find(entries, positions.keys, row):  # another thread may have been first
                _keep(entries, positions, row)
        for row in range(positions.counts[ROWS]):
            first = positions.answered_by[row]
            if first >= 0 and first != row:
                positions.values[row], start = positions.values[first], positions.starts[row]
                for move in range(positions.starts[row + 1] - start):
                    positions.priors[start + move] = positions.priors[positions.starts[first] + move]

    return enter


@inlined
def _answer(positions: Positions, row: int, logits: int) -> None:
    """A softmax over the legal actions, and the tanh of the last output."""
    moves, outputs, top, total = (
        range(positions.starts[row], positions.starts[row + 1]),
        positions.outputs,
        -np.inf,
        0.0,
    )
    for move in moves:
        top = max(top, outputs[logits + positions.actions[move]])
    for move in moves:
        positions.priors[move] = math.exp(np.float32(outputs[logits + positions.actions[move]] - top))
        total += positions.priors[move]
    for move in moves:
        positions.priors[move] *= 1 / total
    positions.values[row] = 1 - 2 / (1 + math.exp(2.0 * outputs[logits + positions.output_size - 1]))


@inlined
def _hash(entries: Entries, positions: Positions, row: int) -> None:
    first = second = np.uint64(0)
    factors, size = entries.factors, positions.input_size
    for index in range(size):
        word = np.uint64(positions.input_words[row * size + index])
        first, second = first + word * factors[2 * index], second + word * factors[2 * index + 1]
    for move in range(positions.starts[row], positions.starts[row + 1]):
        index = size + positions.actions[move]
        first, second = first + factors[2 * index], second + factors[2 * index + 1]
    positions.keys[2 * row], positions.keys[2 * row + 1] = first, second


@inlined
def _spread(keys: Bits, index: int) -> int:
    """The high bits, since a float's low ones are often zeros."""
    return int(np.int64(keys[2 * index] >> _HALF))


@inlined
def _are_equal(keys: Bits, index: int, others: Bits, other: int) -> bool:
    return bool(keys[2 * index] == others[2 * other] and keys[2 * index + 1] == others[2 * other + 1])


@inlined
def _first_alike(positions: Positions, row: int) -> int:
    slots = 2 * positions.counts[ROWS]
    slot = _spread(positions.keys, row) * slots >> 32
    while positions.seen[slot] >= 0:
        if _are_equal(positions.keys, row, positions.keys, positions.seen[slot]):
            return int(positions.seen[slot])
        slot = slot + 1 if slot + 1 < slots else 0
    positions.seen[slot] = positions.unknown[positions.counts[UNKNOWN]] = row
    positions.counts[UNKNOWN] += 1
    return row


@inlined
def _find(entries: Entries, keys: Bits, row: int) -> int:
    entry = entries.first_in_bucket[_spread(keys, row) & entries.bucket_mask]
    while entry and not _are_equal(keys, row, entries.keys, entry):
        entry = entries.next_in_bucket[entry]
    return int(entry)


@inlined
def _recall(entries: Entries, entry: int, positions: Positions, row: int) -> None:
    _leave_ring(entries, entry)
    _join_as_newest(entries, entry)
    at, start = entry * entries.width, positions.starts[row]
    positions.values[row] = entries.answers[at]
    for move in range(positions.starts[row + 1] - start):
        positions.priors[start + move] = entries.answers[at + 1 + move]


@inlined
def _keep(entries: Entries, positions: Positions, row: int) -> None:
    entry = _free_entry(entries)
    _join_as_newest(entries, entry)
    entries.keys[2 * entry], entries.keys[2 * entry + 1] = positions.keys[2 * row], positions.keys[2 * row + 1]
    bucket = _spread(positions.keys, row) & entries.bucket_mask
    entries.next_in_bucket[entry], entries.first_in_bucket[bucket] = entries.first_in_bucket[bucket], entry
    at, start = entry * entries.width, positions.starts[row]
    entries.answers[at] = positions.values[row]
    for move in range(positions.starts[row + 1] - start):
        entries.answers[at + 1 + move] = positions.priors[start + move]


@inlined
def _free_entry(entries: Entries) -> int:
    if entries.used[0] < entries.capacity:
        entries.used[0] += 1
        return int(entries.used[0])
    oldest = entries.newer[_RING]
    _leave_ring(entries, oldest)
    links, at = entries.first_in_bucket, _spread(entries.keys, oldest) & entries.bucket_mask
    while links[at] != oldest:
        links, at = entries.next_in_bucket, links[at]
    links[at] = entries.next_in_bucket[oldest]
    return int(oldest)


@inlined
def _leave_ring(entries: Entries, entry: int) -> None:
    older, newer = entries.older[entry], entries.newer[entry]
    entries.newer[older], entries.older[newer] = newer, older


@inlined
def _join_as_newest(entries: Entries, entry: int) -> None:
    newest = entries.older[_RING]
    entries.older[entry], entries.newer[entry] = newest, _RING
    entries.newer[newest] = entries.older[_RING] = entry
