"""Lowers a `Program` straight to LLVM. As source, Numba would take some milliseconds for each of its instructions."""

import functools
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant
from numba.extending import models, register_model, typeof_impl

from evorun.compiler.lowering import Emitter, primitive
from evorun.compiler.programs import ITEM, NUMBER, READ, WRITE, Instructions, run


class InstructionsType(types.Type):
    def __init__(self, instructions: Instructions) -> None:
        self.instructions = instructions
        super().__init__(f"instructions({hash(instructions)})")


register_model(InstructionsType)(models.OpaqueModel)
typeof_impl.register(Instructions, lambda instructions, _: InstructionsType(instructions))
lower_constant(InstructionsType)(lambda context, *_: context.get_dummy_value())


@functools.cache
def _resolved(context: Any, function: Any, kinds: tuple[Any, ...]) -> tuple[Any, Any]:
    """The type of its result, and what emits the call."""
    typing = context.typing_context
    typing.refresh()
    callee = typing.resolve_value_type(function)
    signature = callee.get_call_type(typing, kinds, {})
    return signature.return_type, context.get_function(callee, signature)


@primitive(run, lambda program, groups: (types.none, program, groups))
def _run(emit: Emitter, program: Any, groups: Any) -> None:
    builder, (instructions, data), lanes = emit.builder, emit.kinds[0], emit.kinds[1][0].item
    numbers, slots = builder.extract_value(program, 1), cgutils.unpack_tuple(builder, groups)
    made: list[tuple[Any, Any]] = []  # each value's type, and the value
    for operation, *operands in instructions.instructions:
        kind, value = lanes, None
        if operation == READ:
            value = builder.load(cgutils.gep_inbounds(builder, slots[operands[0]], operands[1]))
        elif operation == WRITE:
            builder.store(made[operands[0]][1], cgutils.gep_inbounds(builder, slots[operands[1]], operands[2]))
        elif operation == NUMBER:
            number = builder.extract_value(builder.load(cgutils.gep_inbounds(builder, numbers, 0, 1, operands[0])), 0)
            value = emit.context.cast(builder, number, data.item[0], lanes)
        elif operation == ITEM:
            value = builder.extract_value(made[operands[0]][1], operands[1])
        else:
            kinds, values = zip(*(made[operand] for operand in operands), strict=True)
            kind, call = _resolved(emit.context, operation, kinds)
            value = call(builder, values)
        made.append((kind, value))
