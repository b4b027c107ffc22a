"""Samplers of search directions. Direction i of a key is the same in every process."""

import functools
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from evorun.kernels.noise import noise_kernel
from evorun.kernels.toolchain.cache import Kernel, load_kernel
from evorun.support.threads import split_over_threads

Matrix = NDArray[np.float32]
TABLE_OFFSETS = 2**24
CHUNK_FLOATS = 2**17  # noise handled at once: it stays in the processor's cache


class Noise(Protocol):
    def directions(self, start: int, stop: int, size: int) -> Matrix: ...


def load_noise_kernel() -> Kernel:
    return load_kernel(noise_kernel)


class GaussianNoise(NamedTuple):
    key: int

    def directions(self, start: int, stop: int, size: int) -> Matrix:
        out = np.empty((stop - start, size), np.float32)
        load_noise_kernel()(self.key, start, stop - start, size, out)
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


def weighted_sum(noise: Noise, weights: NDArray[np.floating], size: int, threads: int, squared: bool = False) -> Matrix:
    """Σ weights[i]·zᵢ, or with `squared` Σ weights[i]·zᵢ². Chunks are added in order, so threads change no bit."""
    chunk, single = max(1, CHUNK_FLOATS // size), weights.astype(np.float32)
    held = threads * chunk  # chunks whose sums are in memory at once
    sums, total = np.empty((min(held, -(-len(weights) // chunk)), size), np.float32), np.zeros(size, np.float32)

    def sum_chunks(starts: range, first: int, end: int) -> None:
        for index in range(first, end):
            part = single[starts[index] :][:chunk]
            directions = noise.directions(starts[index], starts[index] + len(part), size)
            # einsum, unlike a BLAS, has no threads of its own that could reorder the sum.
            np.einsum("i,ij->j", part, np.square(directions) if squared else directions, out=sums[index])

    for start in range(0, len(weights), held * chunk):
        starts = range(start, len(weights), chunk)[:held]
        split_over_threads(functools.partial(sum_chunks, starts), len(starts), threads)
        for partial in sums[: len(starts)]:
            total += partial
    return total
