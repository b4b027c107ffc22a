"""Compiles one kernel for the host or a GPU. Pickles: a recipe on stdin; its key and code, or a fault, on stdout.

It is a process of its own so that it can set Numba's and LLVM's global options, be interrupted at
once, and keep their memory and import time out of runs.
"""

import linecache
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError
from numba.extending import typeof_impl

import evorun.compiler.lowering  # noqa: F401  (registers the lane language)
from evorun.compiler.key import kernel_key
from evorun.compiler.target import ENTRY_POINT, Target, argument_types, host_machine
from evorun.support.errors import UsageError

# No fastmath: its no-NaN assumption would delete the checks for an episode that blew up.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
# Unroll every short loop whole, however large its body, so that a model's constants fold away.
_LLVM_OPTIONS = ("-unroll-threshold=100000", "-unroll-full-max-count=40", "-unroll-partial-threshold=60")
_dispatchers: dict[FunctionType, Any] = {}


@typeof_impl.register(FunctionType)
def _typeof_inlined(function: FunctionType, _context: Any) -> Any:
    if not hasattr(function, "inlined_in_kernels"):
        return None
    if function not in _dispatchers:
        _dispatchers[function] = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    return types.Dispatcher(_dispatchers[function])


def _numba_type(kind: type) -> Any:
    if kind in (int, float):
        return numba.typeof(kind())
    return types.CPointer(numba.from_dtype(np.dtype(kind)))


def _gpu_machine() -> Any:
    """For the oldest GPU of CUDA 13; the linker translates for the one in use. Arithmetic rounds as on the host."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine("sm_75", "+ptx78", opt=3)


def compile_kernel(kernel: Callable[..., None], target: Target) -> bytes:
    signature = types.void(*map(_numba_type, argument_types(kernel)))
    wrapper = numba.cfunc(signature, **_OPTIONS)(kernel)
    # The wrapper calls the kernel as `noinline`, which would keep alive its path for errors that cannot happen.
    module = llvm.parse_assembly(wrapper.inspect_llvm().replace("{ noinline }", "{ nounwind }"))

    # Numba has left the code unoptimised. Inlining all of it first lets one pass see every constant.
    for function in module.functions:
        if function.name == wrapper.native_name:
            function.name = ENTRY_POINT
        elif not function.is_declaration:
            function.linkage = "internal"
            function.add_function_attribute("alwaysinline")
    for option in _LLVM_OPTIONS:
        llvm.set_option("evorun", option)
    machine = host_machine() if target == "host" else _gpu_machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)

    needed = [f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]
    if needed:
        raise UsageError(f"a kernel: it may not raise, allocate or call a library, but needs {needed}")
    return bytes(machine.emit_object(module)) if target == "host" else str(machine.emit_assembly(module)).encode()


def _explained(error: NumbaError) -> str:
    """At the innermost line that is the user's, if any is."""
    lines = [(Path(file).resolve(), int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', str(error))]
    ours = [Path(__file__).resolve().parents[1], Path(numba.__file__).resolve().parent]
    file, line = min(lines, key=lambda at: [at[0].is_relative_to(folder) for folder in reversed(ours)])
    reason = next(line for line in str(error).splitlines() if not line.startswith("Failed in nopython"))
    if call := re.search(r">>> (.*)", str(error)):
        reason = f"the lane language has no {call[1]}"
    hint = "To choose by a lane's value, use where(mask, a, b)." * reason.startswith("the lane language has no bool(")
    return f"{file}, line {line}: {linecache.getline(str(file), line).strip()}: {reason}. {hint}".strip()


if __name__ == "__main__":
    build, arguments, target = pickle.load(sys.stdin.buffer)
    kernel = build(*arguments)
    try:
        answer: Any = kernel_key(kernel, target), compile_kernel(kernel, target)
    except (NumbaError, UsageError) as error:
        answer = _explained(error) if isinstance(error, NumbaError) else str(error)
    pickle.dump(answer, sys.stdout.buffer)
