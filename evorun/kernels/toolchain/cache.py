"""Loads kernels as machine code from a disk cache, compiling the ones that are missing.

Numba's own cache misses changes to callees in other files, cannot hold closures over functions, and
needs Numba imported. Here the key covers every kernel source, the arguments and the processor.
"""

import contextlib
import ctypes
import functools
import hashlib
import inspect
import logging
import os
import pickle
import re
import threading
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import filelock
import llvmlite.binding as llvm
import numpy as np
import platformdirs

from evorun.support.errors import RunError
from evorun.support.files import write_atomically
from evorun.support.processes import start_module

Kernel = Callable[..., None]
Target = Literal["host", "ptx"]
ENTRY_POINT = "evorun_kernel"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_log = logging.getLogger(__name__)
_loading = threading.Lock()


def load_kernel(build: Callable[..., Kernel], *arguments: Any) -> Kernel:
    """The compiled form of `build(*arguments)`, which runs without the GIL."""
    with _loading:
        return _load(build, arguments)


def argument_types(kernel: Kernel) -> list[type]:
    """`int`, `float`, or an array's element type, for each of a kernel's parameters."""
    annotations = [parameter.annotation for parameter in inspect.signature(kernel).parameters.values()]
    return [getattr(annotation, "__metadata__", [annotation])[0] for annotation in annotations]


def host_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(*_processor(), opt=3, codemodel="jitdefault", jit=True)


def _processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


@functools.cache
def _toolchain_digest() -> bytes:
    digest = hashlib.sha256(repr((version("numba"), llvm.get_process_triple(), _processor())).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.digest()


def _cache_file(build: Callable[..., Kernel], arguments: tuple[Any, ...], target: Target) -> Path:
    # Pickles of equal values can differ, so the key is the repr, less functions' addresses.
    recipe = re.sub(r" at 0x[0-9a-f]+", "", repr((build.__module__, build, arguments, target)))
    source = Path(inspect.getfile(build)).read_bytes()
    key = hashlib.sha256(_toolchain_digest() + source + recipe.encode()).hexdigest()[:32]
    folder = os.environ.get("EVORUN_CACHE") or platformdirs.user_cache_dir("evorun")
    return Path(folder, f"{build.__name__}-{key}.kernel")


def compiled_code(build: Callable[..., Kernel], arguments: tuple[Any, ...], target: Target) -> bytes:
    """An object file for the host, or a GPU function in PTX."""
    file = _cache_file(build, arguments, target)
    if code := _stored(file):
        return code
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # which the writing reports
            held.enter_context(filelock.FileLock(file.with_suffix(".lock")))  # or all of a node's workers compile it
        return _stored(file) or _store(file, _compile(build, arguments, target))


def _stored(file: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        stored = file.read_bytes()
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() == checksum:
            return code
    return None


def _compile(build: Callable[..., Kernel], arguments: tuple[Any, ...], target: Target) -> bytes:
    _log.info("Compiling the %s; later runs reuse it.", build.__name__.replace("_", " "))
    with start_module("evorun.kernels.toolchain.compiler", NUMBA_OPT="0", NUMBA_DISABLE_JIT="0") as compiler:
        try:
            code, _ = compiler.communicate(pickle.dumps((build, arguments, target)))
        finally:
            compiler.kill()
    if compiler.returncode:
        raise RunError(f"Compiling {build.__name__} failed. backend=gymnasium needs no episode kernel.")
    return code


def _store(file: Path, code: bytes) -> bytes:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, hashlib.sha256(code).digest() + code)
    except OSError as error:
        _log.warning("Cannot keep the kernel (%s). Set EVORUN_CACHE to a writable folder.", error)
    return code


@functools.lru_cache(maxsize=32)
def _load(build: Callable[..., Kernel], arguments: tuple[Any, ...]) -> Kernel:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(compiled_code(build, arguments, "host")))
    engine.finalize_object()
    scalars: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
    parameters = [
        scalars.get(kind) or np.ctypeslib.ndpointer(kind, flags="C_CONTIGUOUS")
        for kind in argument_types(build(*arguments))
    ]
    kernel: Any = ctypes.CFUNCTYPE(None, *parameters)(engine.get_function_address(ENTRY_POINT))
    kernel.engine = engine  # owns the machine code
    return kernel
