"""Samplers of search directions. Direction i of a key is the same in every process."""

import functools
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from evorun.kernels.noise import noise_kernel
from evorun.kernels.toolchain.cache import load_kernel
from evorun.support.threads import on_threads

Matrix = NDArray[np.float32]
TABLE_OFFSETS = 2**24
CHUNK_FLOATS = 2**17  # noise handled at once: it stays in the processor's cache


class Noise(Protocol):
    def directions(self, start: int, stop: int, size: int) -> Matrix: ...


class GaussianNoise(NamedTuple):
    key: int

    def directions(self, start: int, stop: int, size: int) -> Matrix:
        out = np.empty((stop - start, size), np.float32)
        load_kernel(noise_kernel)(self.key, start, stop - start, size, out)
        return out


class TableNoise(NamedTuple):
    """Slices of one large table (Salimans et al. 2017), which each process builds once."""

    key: int
    table_key: int

    def directions(self, start: int, stop: int, size: int) -> Matrix:
        offsets = np.random.PCG64(self.key).advance(start).random_raw(stop - start) % TABLE_OFFSETS
        return np.lib.stride_tricks.sliding_window_view(_table(self.table_key, size), size)[offsets]


@functools.lru_cache(maxsize=1)
def _table(key: int, size: int) -> Matrix:
    return GaussianNoise(key).directions(0, 1, TABLE_OFFSETS + size).reshape(-1)


def weighted_sum(noise: Noise, weights: NDArray[np.float32], size: int, threads: int) -> Matrix:
    """Σ weights[i] · direction i. Chunks are added in order, so the thread count changes no bit."""
    chunk = max(1, CHUNK_FLOATS // size)
    starts = range(0, len(weights), chunk)
    batch = threads * max(1, CHUNK_FLOATS // size)  # chunks whose sums are held at once
    total = np.zeros(size, np.float32)
    for first in range(0, len(starts), batch):
        for partial in _chunk_sums(noise, weights, size, starts[first : first + batch], threads):
            total += partial
    return total


def _chunk_sums(noise: Noise, weights: NDArray[np.float32], size: int, starts: range, threads: int) -> Matrix:
    sums = np.empty((len(starts), size), np.float32)
    threads = min(threads, len(starts))

    def work(thread: int) -> None:
        for index in range(thread, len(starts), threads):
            start = starts[index]
            part = weights[start : start + starts.step]
            # einsum, unlike a BLAS, has no threads of its own that could reorder the sum.
            np.einsum("i,ij->j", part, noise.directions(start, start + len(part), size), out=sums[index])

    on_threads(work, threads)
    return sums
