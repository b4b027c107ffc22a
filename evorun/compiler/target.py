"""What the compiler and the loader agree on: the machine, and how a kernel is called."""

import inspect
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, get_args, get_origin

import llvmlite.binding as llvm

Target = Literal["host", "ptx"]
ENTRY_POINT = "evorun_kernel"
WARP = 32  # a GPU's threads that move in step
WARP_REGISTERS = 200 * WARP  # that can hold weights, of 255 for each thread
NUMBA_SETTINGS = {"NUMBA_OPT": "0", "NUMBA_DISABLE_JIT": "0"}  # the compiler's environment


class RecordKind(NamedTuple):
    record: type
    fields: list[Any]


def argument_types(kernel: Callable[..., Any]) -> list[Any]:
    """`int`, `float`, an array's element type or a `RecordKind`, for each of a kernel's parameters."""
    return [_kind(parameter.annotation) for parameter in inspect.signature(kernel).parameters.values()]


def _kind(annotation: Any) -> Any:
    if get_origin(annotation) is tuple:
        (record,) = get_args(annotation)
        return RecordKind(record, argument_types(record))
    return getattr(annotation, "__metadata__", [annotation])[0]


def host_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(*processor(), opt=3, codemodel="jitdefault", jit=True)


def processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
