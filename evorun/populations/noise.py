"""Samplers of search directions. Direction i of a key is the same in every process."""

import functools
from typing import NamedTuple, Protocol

from numpy.lib.stride_tricks import sliding_window_view

from evorun.compiler.cache import load_kernel
from evorun.compiler.gpu import load_gpu_kernel
from evorun.compute.arrays import HOST, Array, cast, device_of, library, library_of, varying
from evorun.compute.threads import split_over_threads
from evorun.populations.noise_kernel import noise_kernel, noise_thread_kernel, pairs_in_row

TABLE_OFFSETS = 2**24  # as many as a uniform number has values
CHUNK_FLOATS = 2**17  # noise handled at once: it stays in the processor's cache
GPU_CHUNK_FLOATS = 2**25  # enough work to hide the cost of a launch


class Noise(Protocol):
    def directions(self, start: int, stop: int, size: int, device: str = HOST) -> Array:
        """A float32 matrix, one direction a row."""


def random_rows(key: int | Array, rows: Array, size: int, gaussian: bool) -> Array:
    """Those rows of an endless float32 matrix, on the device of `rows`. Unless Gaussian, it is uniform in (0, 1]."""
    device, xp = device_of(rows), library_of(rows)
    out = xp.empty((len(rows), size), dtype=xp.float32, device=device)
    if device == HOST:
        load_kernel(noise_kernel)(len(rows), key, rows, size, gaussian, out)
    else:
        keys = (
            xp.full((), key, device=device) if isinstance(key, int) else key
        )  # in memory, where a graph can change it
        load_gpu_kernel(device, noise_thread_kernel)(len(rows) * pairs_in_row(size), keys, rows, size, gaussian, out)
    return out


def load_noise_kernel(device: str = HOST) -> None:
    GaussianNoise(0).directions(0, 1, 1, device)


@varying("key")
class GaussianNoise(NamedTuple):
    key: int

    def directions(self, start: int, stop: int, size: int, device: str = HOST) -> Array:
        return random_rows(self.key, library(device).arange(start, stop, device=device), size, gaussian=True)


class TableNoise(NamedTuple):
    """Slices of one large table (Salimans et al. 2017), which each process builds once."""

    key: int
    table_key: int

    def directions(self, start: int, stop: int, size: int, device: str = HOST) -> Array:
        shares = random_rows(self.key, library(device).arange(start, stop, device=device), 1, gaussian=False)
        return _slices(self.table_key, size, device)[cast(shares[:, 0] * TABLE_OFFSETS, "int64") - 1]


@functools.lru_cache(maxsize=1)
def _slices(key: int, size: int, device: str) -> Array:
    table = GaussianNoise(key).directions(0, 1, TABLE_OFFSETS + size, device).reshape(-1)
    return sliding_window_view(table, size) if device == HOST else table.unfold(0, size, 1)


def chunking(size: int, threads: int, device: str) -> tuple[int, int]:
    """How many directions to handle at once, and on how many threads."""
    floats, threads = (CHUNK_FLOATS, threads) if device == HOST else (GPU_CHUNK_FLOATS, 1)
    return max(1, floats // size), threads


def weighted_sum(noise: Noise, weights: Array, size: int, threads: int, squared: bool = False) -> Array:
    """Σ weights[i]·zᵢ, or with `squared` Σ weights[i]·zᵢ². Chunks are added in order, so threads change no bit."""
    device, xp, single = device_of(weights), library_of(weights), cast(weights, "float32")
    chunk, threads = chunking(size, threads, device)
    held = threads * chunk  # chunks whose sums are in memory at once
    sums = xp.empty((min(held, -(-len(weights) // chunk)), size), dtype=xp.float32, device=device)
    total = xp.zeros_like(sums[0])

    def sum_chunks(starts: range, first: int, end: int) -> None:
        for index in range(first, end):
            part = single[starts[index] :][:chunk]
            directions = noise.directions(starts[index], starts[index] + len(part), size, device)
            # NumPy's einsum, unlike a BLAS, has no threads of its own that could reorder the sum.
            sums[index] = xp.einsum("i,ij->j", part, xp.square(directions) if squared else directions)

    for start in range(0, len(weights), held * chunk):
        starts = range(start, len(weights), chunk)[:held]
        split_over_threads(functools.partial(sum_chunks, starts), len(starts), threads)
        for partial in sums[: len(starts)]:
            total += partial
    return total
