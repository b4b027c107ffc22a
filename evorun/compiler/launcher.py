"""Loads and launches a kernel through CUDA's driver, which translates its PTX for the GPU and caches the result."""

import ctypes
from collections.abc import Callable
from typing import Any

from cuda.bindings import driver

from evorun.compiler.cache import Kernel, compiled
from evorun.compiler.target import ENTRY_POINT
from evorun.support.errors import RunError

_THREADS_PER_BLOCK = 64  # few, so that even a small population spreads over the multiprocessors


class Launcher:
    """For the current GPU. Each parameter is a word of 64 bits: an integer, or an array's address."""

    def __init__(self, build: Callable[..., Kernel], arguments: tuple[Any, ...]) -> None:
        code, data, _ = compiled(build, arguments, "ptx")
        (module,) = _checked(driver.cuModuleLoadData(code + b"\0"))
        for symbol, packed in data.items():
            if f" {symbol}[".encode() in code:  # or the kernel never reads it
                address, _ = _checked(driver.cuModuleGetGlobal(module, symbol.encode()))
                _checked(driver.cuMemcpyHtoD(address, packed, len(packed)))
        (self._function,) = _checked(driver.cuModuleGetFunction(module, ENTRY_POINT.encode()))

    def queue(self, stream: int, lanes: int, words: tuple[int, ...]) -> None:
        """The first word counts the calls, each of which gets `lanes` threads."""
        rows, parameters = _THREADS_PER_BLOCK // lanes, (words, (ctypes.c_int64,) * len(words))
        grid, block = (max(1, -(-words[0] // rows)), 1, 1), (lanes, rows, 1)
        _checked(driver.cuLaunchKernel(self._function, *grid, *block, 0, stream, parameters, 0))


def _checked(answer: tuple[Any, ...]) -> tuple[Any, ...]:
    if answer[0] != driver.CUresult.CUDA_SUCCESS:
        raise RunError(f"The GPU's driver reports {answer[0].name}.")
    return answer[1:]
