"""Lowers calls to the functions that are compiled apart."""

from types import FunctionType
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from evorun.compiler.key import function_key
from evorun.compiler.storage import SlotsType

called_apart: dict[str, tuple[FunctionType, tuple[Any, ...]]] = {}  # by symbol, with the types of its arguments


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
