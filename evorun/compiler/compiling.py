"""Compiles one kernel for the host or a GPU. Pickles: a recipe on stdin; its key and code, or a fault, on stdout.

It is a process of its own so that it can set Numba's and LLVM's global options, be interrupted at
once, and keep their memory and import time out of runs.
"""

import functools
import gc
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
from numba.core.registry import cpu_target
from numba.extending import typeof_impl

from evorun.compiler import linking, lowering, program_lowering, ptx  # noqa: F401 (it registers itself)
from evorun.compiler.cache import cached
from evorun.compiler.front_end import stop_numba_at_ir
from evorun.compiler.key import kernel_key
from evorun.compiler.target import ENTRY_POINT, RecordKind, Target, argument_types, host_machine
from evorun.support.errors import UsageError

# No fastmath: its no-NaN assumption would delete the checks for an episode that blew up.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
# Unroll every short loop whole, however large its body, so that a model's constants fold away.
_LLVM_OPTIONS = ("-unroll-threshold=100000", "-unroll-full-max-count=40", "-unroll-partial-threshold=60")
# What is compiled apart is large already, and copies of its loops would not fit the processor's cache.
_KEEP_LOOPS = (
    "-unroll-runtime=false",
    "-unroll-allow-peeling=false",
    "-unswitch-threshold=1",
)
_jit = functools.cache(numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS))
_call_by_symbol = functools.cache(linking.call_by_symbol)


@typeof_impl.register(FunctionType)
def _typeof_inlined(function: FunctionType, _context: Any) -> Any:
    if not hasattr(function, "inlined_in_kernels"):
        return None
    if hasattr(function, "compiled_apart"):
        stand_in = _call_by_symbol(function)
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(stand_in)
    return types.Dispatcher(_jit(function))


def _numba_type(kind: Any) -> Any:
    if isinstance(kind, RecordKind):
        return types.CPointer(types.BaseTuple.from_types(list(map(_numba_type, kind.fields)), kind.record))
    if kind in (int, float):
        return numba.typeof(kind())
    return types.CPointer(numba.from_dtype(np.dtype(kind)))


def compile_kernel(kernel: Callable[..., None], target: Target) -> bytes:
    lowering.LanesType.on_gpu = target == "ptx"
    signature = types.void(*map(_numba_type, argument_types(kernel)))
    wrapper = numba.cfunc(signature, **_OPTIONS)(kernel)
    # The wrapper calls the kernel as `noinline`, which would keep alive its path for errors that cannot happen.
    module = llvm.parse_assembly(wrapper.inspect_llvm().replace("{ noinline }", "{ nounwind }"))
    if target == "ptx":
        parameters = [cpu_target.target_context.get_value_type(kind) for kind in signature.args]
        module.link_in(ptx.entry_point(wrapper.native_name, parameters))
        for symbol in linking.called_apart:
            module.link_in(_module_apart(symbol))
        machine, options = ptx.gpu_machine(), ptx.LLVM_OPTIONS + _KEEP_LOOPS * bool(linking.called_apart)
        return ptx.with_room_for_data(machine.emit_assembly(_optimised(module, ENTRY_POINT, machine, options)))
    module.get_function(wrapper.native_name).name = ENTRY_POINT
    own = _object_file(module, ENTRY_POINT)  # first, since LLVM's options stay set
    parts = [cached(symbol, functools.partial(_object_apart, symbol)) for symbol in linking.called_apart]
    return pickle.dumps([own, *parts])


def _module_apart(symbol: str) -> Any:
    function, kinds = linking.called_apart[symbol]
    dispatcher = _jit(function)
    dispatcher.compile(kinds)
    module = llvm.parse_assembly(dispatcher.inspect_llvm(kinds))
    module.get_function(dispatcher.overloads[kinds].fndesc.mangled_name).name = symbol
    return module


def _object_apart(symbol: str) -> bytes:
    return _object_file(_module_apart(symbol), symbol, _KEEP_LOOPS)


def _object_file(module: Any, entry: str, options: tuple[str, ...] = ()) -> bytes:
    machine = host_machine()
    return bytes(machine.emit_object(_optimised(module, entry, machine, options)))


def _optimised(module: Any, entry: str, machine: Any, options: tuple[str, ...] = ()) -> Any:
    """Numba has left the code unoptimised. Inlining all of it first lets one pass see every constant."""
    for function in module.functions:
        if function.name != entry and not function.is_declaration:
            function.linkage = "internal"
            function.add_function_attribute("noinline" if function.name in linking.called_apart else "alwaysinline")
    for option in _LLVM_OPTIONS + options:
        llvm.set_option("evorun", option)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)

    declared = {f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")}
    if needed := sorted(declared - linking.called_apart.keys()):
        raise UsageError(f"a kernel: it may not raise, allocate or call a library, but needs {needed}")
    return module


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
    gc.disable()
    stop_numba_at_ir()
    build, arguments, target = pickle.load(sys.stdin.buffer)
    kernel = build(*arguments)
    try:
        answer: Any = kernel_key(kernel, target), compile_kernel(kernel, target)
    except (NumbaError, UsageError) as error:
        answer = _explained(error) if isinstance(error, NumbaError) else str(error)
    pickle.dump(answer, sys.stdout.buffer)
