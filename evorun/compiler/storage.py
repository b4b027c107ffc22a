"""Lowers what a kernel indexes: its `Slots`, `Table`s and `Data`."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant
from numba.extending import models, register_model, typeof_impl

from evorun.compiler import lanes
from evorun.compiler.data import Data, field_dtype, room
from evorun.compiler.lowering import Emitter, Typer, primitive

_LENGTH = ir.IntType(64)


class SlotsType(types.Type):
    """A pointer to items whose number is part of the type: `Slots` and `Table` alike."""

    def __init__(self, item: Any, shape: tuple[int, ...]) -> None:
        self.item, self.shape = item, shape
        super().__init__(f"slots({item}, {shape})")


@register_model(SlotsType)
class _SlotsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: SlotsType) -> None:
        super().__init__(manager, kind, manager.lookup(kind.item).get_value_type().as_pointer())


typeof_impl.register(lanes.Table, lambda table, _: SlotsType(numba.typeof((*table, table.blank)[0]), (len(table),)))


@lower_constant(SlotsType)
def _table(context: Any, builder: Any, kind: SlotsType, table: Any) -> Any:
    def constant(item_kind: Any, item: Any) -> Any:
        if isinstance(item, tuple):
            return ir.Constant(context.get_value_type(item_kind), list(map(constant, item_kind, item)))
        return context.get_constant(item_kind, item)

    array = ir.ArrayType(context.get_value_type(kind.item), len(table))
    items = ir.Constant(array, [constant(kind.item, item) for item in table])
    return builder.bitcast(cgutils.global_constant(builder, "table", items), context.get_value_type(kind))


def _allocation(like: Any, *sizes: Any) -> tuple[Any, ...] | None:
    if not all(isinstance(size, types.IntegerLiteral) for size in sizes):
        return None
    return SlotsType(types.unliteral(like), tuple(size.literal_value for size in sizes)), like, *sizes


@primitive(lanes.local, _allocation)
@primitive(lanes.local_matrix, _allocation)
def _local(emit: Emitter, *_: Any) -> Any:
    array = ir.ArrayType(emit.context.get_value_type(emit.result.item), math.prod(emit.result.shape))
    with emit.builder.goto_entry_block():
        slots = emit.builder.alloca(array)
    return emit.builder.bitcast(slots, emit.context.get_value_type(emit.result))


def _index_type(slots: SlotsType) -> Any:
    return types.UniTuple(types.intp, 2) if len(slots.shape) == 2 else types.intp


def _slot_address(emit: Emitter, slots: Any, index: Any) -> Any:
    shape = emit.kinds[0].shape
    if len(shape) == 2:
        row, column = cgutils.unpack_tuple(emit.builder, index)
        index = emit.builder.add(emit.builder.mul(row, row.type(shape[1])), column)
    return emit.builder.gep(slots, [index], inbounds=True)


def _on(container: type, typer: Callable[[Any], tuple[Any, ...]]) -> Typer:
    return lambda first, *_: typer(first) if isinstance(first, container) else None


@primitive(len, _on(SlotsType, lambda slots: (types.literal(slots.shape[0]), slots)), (SlotsType,))
def _length(emit: Emitter, _slots: Any) -> Any:
    return emit.context.get_constant(types.intp, emit.kinds[0].shape[0])


@primitive(
    operator.getitem, _on(SlotsType, lambda slots: (slots.item, slots, _index_type(slots))), (SlotsType, types.Any)
)
def _get_slot(emit: Emitter, slots: Any, index: Any) -> Any:
    return emit.builder.load(_slot_address(emit, slots, index))


@primitive(
    operator.setitem,
    _on(SlotsType, lambda slots: (types.none, slots, _index_type(slots), slots.item)),
    (SlotsType, types.Any, types.Any),
)
def _set_slot(emit: Emitter, slots: Any, index: Any, item: Any) -> None:
    emit.builder.store(item, _slot_address(emit, slots, index))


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
    return getattr(numba, field_dtype(blank, dtype))


typeof_impl.register(Data, lambda data, _: DataType(_record_type(data.blank, data.dtype), data.room))


@lower_constant(DataType)
def _data(context: Any, builder: Any, kind: DataType, data: Data[Any]) -> Any:
    if data.symbol not in builder.module.globals:
        ir.GlobalVariable(builder.module, context.get_value_type(kind).pointee, data.symbol).global_constant = True
    return builder.module.globals[data.symbol]


@primitive(room, _on(DataType, lambda data: (types.literal(data.room), data)))
def _room(emit: Emitter, _data: Any) -> Any:
    return _LENGTH(emit.kinds[0].room)


@primitive(len, _on(DataType, lambda data: (types.int64, data)), (DataType,))
def _data_length(emit: Emitter, data: Any) -> Any:
    return emit.builder.load(cgutils.gep_inbounds(emit.builder, data, 0, 0))


@primitive(operator.getitem, _on(DataType, lambda data: (data.item, data, types.intp)), (DataType, types.Any))
def _get_item(emit: Emitter, data: Any, index: Any) -> Any:
    return emit.builder.load(cgutils.gep_inbounds(emit.builder, data, 0, 1, index))
