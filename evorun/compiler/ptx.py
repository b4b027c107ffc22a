"""What a GPU adds to the compiler: its machine, a kernel's entry point, and lanes that are a warp's threads.

A thread holds values of one lane by itself. Wider ones are spread over a warp, whose threads otherwise all do the same.
"""

from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import cgutils

from evorun.compiler.target import ENTRY_POINT, WARP

# Or the search for loads to move out of a loop gives up after a hundred weights.
LLVM_OPTIONS = ("-licm-mssa-optimization-cap=1000", "-memssa-check-limit=1000")
_WORD, _LONG = ir.IntType(32), ir.IntType(64)
_THREAD_X, _SHUFFLE = "read.ptx.sreg.tid.x", "shfl.sync.idx.f32"


def gpu_machine() -> Any:
    """For the oldest GPU of CUDA 13; the driver translates for the one in use. Arithmetic rounds as on the host."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine("sm_75", "+ptx78", opt=3)


def _call(builder: Any, intrinsic: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.nvvm.{intrinsic}"), values)


def own_lane(builder: Any) -> Any:
    return _call(builder, _THREAD_X, _WORD)


def value_in_lane(builder: Any, own_value: Any, lane: Any) -> Any:
    shuffle = _call(builder, _SHUFFLE, own_value.type, _WORD(-1), own_value, lane, _WORD(WARP - 1))
    set.add(shuffle.attributes, "willreturn")  # or no later load may leave its loop; llvmlite does not know the word
    return shuffle


def with_room_for_data(code: str) -> bytes:
    """The launcher fills it."""
    return code.replace(".extern .global", ".visible .global").encode()


def entry_point(function: str, parameters: list[Any]) -> Any:
    """A module whose kernel takes a count, and calls `function` with each number below it: one for a block's row."""
    module, kind = ir.Module(), ir.FunctionType(ir.VoidType(), parameters)
    kernel = ir.Function(module, kind, ENTRY_POINT)
    kernel.calling_convention, (count, *others) = "ptx_kernel", kernel.args
    builder = ir.IRBuilder(kernel.append_basic_block())
    block, rows, row = (
        builder.zext(_call(builder, f"read.ptx.sreg.{name}", _WORD), _LONG) for name in ("ctaid.x", "ntid.y", "tid.y")
    )
    number = builder.add(builder.mul(block, rows), row)
    with builder.if_then(builder.icmp_signed("<", number, count)):
        builder.call(ir.Function(module, kind, function), [number, *others])
    builder.ret_void()
    return llvm.parse_assembly(str(module))
