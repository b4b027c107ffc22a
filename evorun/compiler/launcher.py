"""The numba-cuda side of a GPU kernel: a launcher, linked to the function that each thread calls.

That function is compiled as the host's kernels are, which unrolls the physics, fuses the same products and
keeps the result on disk. Each parameter is a word of 64 bits: an integer, or an array's address.
"""

from collections.abc import Callable
from typing import Any

from numba import cuda, types

from evorun.compiler.cache import Kernel, compiled_code
from evorun.compiler.target import ENTRY_POINT

THREADS_PER_BLOCK = 64  # few, so that even a small population spreads over the multiprocessors

cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # validation is always a small launch


def linked_function(build: Callable[..., Kernel], arguments: tuple[Any, ...], parameters: int) -> Any:
    code = cuda.PTXSource(compiled_code(build, arguments, "ptx"), name=f"{build.__name__}.ptx")
    return cuda.declare_device(ENTRY_POINT, types.void(*[types.int64] * parameters), link=code, abi="c")


class Launcher:
    """For the current GPU. `build(*arguments)` takes a thread's number, and then that many words."""

    def __init__(self, build: Callable[..., Kernel], arguments: tuple[Any, ...], words: int) -> None:
        function = linked_function(build, arguments, 1 + words)

        @cuda.jit(types.void(types.int64, types.UniTuple(types.int64, words)))
        def run_threads(threads: int, values: tuple[int, ...]) -> None:
            thread = cuda.grid(1)
            if thread < threads:
                function(thread, *values)

        self.kernel = run_threads

    def queue(self, stream_handle: int, threads: int, words: tuple[int, ...]) -> None:
        stream = cuda.external_stream(stream_handle) if stream_handle else 0
        self.kernel[max(1, -(-threads // THREADS_PER_BLOCK)), THREADS_PER_BLOCK, stream](threads, words)
