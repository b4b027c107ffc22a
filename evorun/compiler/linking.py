"""Lowers what a kernel only names: its `Data`, and the functions that are compiled apart."""

import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant
from numba.extending import intrinsic, models, register_model, typeof_impl

from evorun.compiler.data import Data, room
from evorun.compiler.key import function_key
from evorun.compiler.lowering import Emitter, SlotsType, Typer, primitive

_LENGTH = ir.IntType(64)
called_apart: dict[str, tuple[FunctionType, tuple[Any, ...]]] = {}  # by symbol, with the types of its arguments


class DataType(types.Type):
    def __init__(self, item: Any, room: int) -> None:
        self.item, self.room = item, room
        super().__init__(f"data({item}, {room})")


@register_model(DataType)
class _DataModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: DataType) -> None:
        items = ir.ArrayType(manager.lookup(kind.item).get_value_type(), kind.room)
        super().__init__(manager, kind, ir.LiteralStructType([_LENGTH, items]).as_pointer())


def _record_type(blank: Any, dtype: str) -> Any:
    if isinstance(blank, tuple):
        return types.BaseTuple.from_types([_record_type(field, dtype) for field in blank], type(blank))
    return getattr(numba, dtype.replace("float", type(blank).__name__))


typeof_impl.register(Data, lambda data, _: DataType(_record_type(data.blank, data.dtype), data.room))


@lower_constant(DataType)
def _data(context: Any, builder: Any, kind: DataType, data: Data[Any]) -> Any:
    if data.symbol not in builder.module.globals:
        ir.GlobalVariable(builder.module, context.get_value_type(kind).pointee, data.symbol).global_constant = True
    return builder.module.globals[data.symbol]


def _on_data(typer: Callable[[DataType], tuple[Any, ...]]) -> Typer:
    return lambda data, *_: typer(data) if isinstance(data, DataType) else None


@primitive(room, _on_data(lambda data: (types.literal(data.room), data)))
def _room(emit: Emitter, _data: Any) -> Any:
    return _LENGTH(emit.kinds[0].room)


@primitive(len, _on_data(lambda data: (types.int64, data)), (DataType,))
def _length(emit: Emitter, data: Any) -> Any:
    return emit.builder.load(cgutils.gep_inbounds(emit.builder, data, 0, 0))


@primitive(operator.getitem, _on_data(lambda data: (data.item, data, types.intp)), (DataType, types.Any))
def _get_item(emit: Emitter, data: Any, index: Any) -> Any:
    return emit.builder.load(cgutils.gep_inbounds(emit.builder, data, 0, 1, index))


def call_by_symbol(function: FunctionType) -> Any:
    """Stands in for the function in a kernel, and lists it in `called_apart`."""

    @intrinsic
    def call(_typing: Any, *given: Any) -> Any:
        kinds = tuple(map(_generalised, given))

        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
            symbol = f"{function.__name__}_{function_key(function, _described(kinds))}"
            called_apart[symbol] = function, kinds
            convention = context.call_conv
            kind = convention.get_function_type(types.none, kinds)
            callee = cgutils.get_or_insert_function(builder.module, kind, symbol)
            passed = zip(cgutils.unpack_tuple(builder, values[0]), given, kinds, strict=True)
            widened = [context.cast(builder, *each) if each[2] == types.int64 else each[0] for each in passed]
            convention.call_function(builder, callee, types.none, kinds, widened)

        return types.none(types.StarArgTuple.from_types(given)), emit

    return call


def _generalised(kind: Any) -> Any:
    """So that calls share the code whatever the lengths of their slots, and the kinds of their integers."""
    if isinstance(kind, SlotsType):
        return SlotsType(kind.item, ())
    return types.int64 if isinstance(kind, types.Integer) else kind


def _described(kind: Any) -> Any:
    """A type's own name leaves out the names of its fields."""
    if isinstance(kind, tuple | types.BaseTuple):
        return getattr(kind, "fields", None), list(map(_described, kind))
    return str(kind), _described(kind.item) if hasattr(kind, "item") else None
