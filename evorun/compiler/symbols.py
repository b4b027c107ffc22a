"""Stand-ins for numbers, which record what NumPy code does with them."""

import functools
import itertools
import operator
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from evorun.compiler import lanes
from evorun.compiler.data import Number, data_of
from evorun.compiler.programs import ITEM, NUMBER, READ, WRITE, Instructions, Program

_USE_STACK = "To build an array, use np.stack([a, b]) or np.zeros_like(state), and give no dtype."
USE_PICK = "To look up by one that varies, use evorun.tasks.pick(table, index)."
_serial_numbers = itertools.count()


class Untraceable(Exception):
    """Says what to write instead."""


def _apply_ufunc(_self: Any, ufunc: Any, method: str, *operands: Any, out: Any = None, **options: Any) -> Any:
    from evorun.compiler.operations import elementwise  # which is written in terms of symbols

    plain = [np.asarray(operand, object) for operand in operands]
    for ignored in ("dtype", "casting"):
        options.pop(ignored, None)
    if ufunc is np.matmul:
        result = np.matmul(*plain, **options)
    else:
        if ufunc is np.add and method != "__call__":  # a sum counts conditions, while + is their "or"
            plain[0] = np.asarray(np.frompyfunc(as_number, 1, 1)(plain[0]), object)
        result = getattr(elementwise(ufunc), method)(*plain, **options)
    if out and isinstance(out[0], np.ndarray):
        out[0][...] = result
        return out[0]
    return marked(result)


def _apply_function(_self: Any, function: Any, _types: Any, arguments: Any, keywords: Any) -> Any:
    from evorun.compiler.operations import FUNCTIONS

    try:
        return marked(FUNCTIONS.get(function, function.__wrapped__)(*arguments, **keywords))
    except (Untraceable, TypeError, AttributeError) as error:
        raise Untraceable(
            f"np.{function.__name__} has no compiled form{' with those options' * bool(keywords)}. "
            "Write it with arithmetic, np.where, np.minimum and np.maximum."
        ) from error


def marked(result: Any) -> Any:
    if isinstance(result, np.ndarray) and result.dtype == object:
        return result.view(Symbols) if result.ndim else result.item()
    return type(result)(map(marked, result)) if type(result) in (list, tuple) else result


class Symbol(NDArrayOperatorsMixin):
    """The result of an instruction, whose operands are symbols or plain data. A mask is a condition's result."""

    __array_ufunc__, __array_function__ = _apply_ufunc, _apply_function

    def __init__(self, operation: Any, *operands: Any, is_mask: bool = False) -> None:
        self.operation, self.operands, self.is_mask = operation, operands, is_mask
        self.serial_number = next(_serial_numbers)

    def __getattr__(self, name: str) -> Any:
        """NumPy calls `item.sin()` for np.sin of an array of objects, and its own scalars have such methods."""
        if isinstance(getattr(np, name, None), np.ufunc) or name in ("clip", "sum", "any", "all"):
            return functools.partial(getattr(np, name), self)
        raise AttributeError(f"a compiled number has no .{name}")

    def __repr__(self) -> str:
        return f"<compiled number {self.serial_number}>"

    def astype(self, dtype: Any) -> "Symbol":
        if (kind := np.dtype(dtype).kind) == "b":
            return as_mask(self)
        return np.trunc(as_number(self)) if kind in "iu" else as_number(self)  # type: ignore[return-value]

    def __round__(self, decimals: int = 0) -> Any:
        return np.round(self, decimals)

    def __bool__(self) -> NoReturn:
        raise Untraceable(
            "this decides by a number that differs between episodes, which run side by side. For if, use "
            "np.where(condition, a, b); for and, or and not, use &, | and ~; for min and max, np.minimum and "
            "np.maximum. To compare or clip a whole array, build it with np.stack, and not np.array."
        )

    def __float__(self) -> NoReturn:
        raise Untraceable(
            "this needs a plain number, and gets one that differs between episodes. Use NumPy's functions and not "
            f"math's, and leave out float(). {_USE_STACK}"
        )

    def __index__(self) -> NoReturn:
        raise Untraceable(
            "this needs a fixed whole number, and gets one that differs between episodes. "
            f"{USE_PICK} To round, use np.floor."
        )

    __hash__ = __index__  # as a dict's key


class Symbols(np.ndarray):
    """An array of symbols and plain numbers."""

    __array_ufunc__, __array_function__ = _apply_ufunc, _apply_function  # type: ignore[assignment]

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        return np.stack([as_symbol(item).astype(dtype) for item in self.flat]).reshape(self.shape)


def reading(group: str, count: int, start: int = 0) -> Any:
    return np.array([Symbol(READ, group, start + slot) for slot in range(count)], object).view(Symbols)


def parts(pair: Symbol) -> tuple[Symbol, Symbol]:
    return Symbol(ITEM, pair, 0), Symbol(ITEM, pair, 1)


def as_symbol(value: Any) -> Symbol:
    if isinstance(value, bool | np.bool_):
        return as_mask(float(value))
    return value if isinstance(value, Symbol) else Symbol(NUMBER, float(value))


def as_number(value: Any) -> Symbol:
    symbol = as_symbol(value)
    return Symbol(lanes.convert, as_symbol(0.0), symbol) if symbol.is_mask else symbol


def as_mask(value: Any) -> Symbol:
    symbol = as_symbol(value)
    return symbol if symbol.is_mask else Symbol(operator.ne, symbol, as_symbol(0.0), is_mask=True)


def program_of(outputs: Mapping[str, Iterable[Any]], places: Mapping[str, tuple[int, int]]) -> Program:
    """`places` gives each group's name its position among those of `run`, and its first slot there."""
    writes = [(as_number(value), name, i) for name, values in outputs.items() for i, value in enumerate(values)]
    needed, waiting = dict[int, Symbol](), [write[0] for write in writes]
    while waiting:
        if (symbol := waiting.pop()).serial_number not in needed:
            needed[symbol.serial_number] = symbol
            waiting += [operand for operand in symbol.operands if isinstance(operand, Symbol)]

    def slot(name: str, index: int) -> tuple[int, int]:
        return places[name][0], places[name][1] + index

    positions = {number: position for position, number in enumerate(sorted(needed))}
    instructions, numbers = list[tuple[Any, ...]](), list[Number]()
    for symbol in map(needed.__getitem__, positions):
        operands = [positions[item.serial_number] if isinstance(item, Symbol) else item for item in symbol.operands]
        if symbol.operation == READ:
            operands = list(slot(*symbol.operands))
        elif symbol.operation == NUMBER:  # equal numbers stay apart, so that no value changes the instructions
            numbers.append(Number(*operands))
            operands = [len(numbers) - 1]
        instructions.append((symbol.operation, *operands))
    instructions += [(WRITE, positions[value.serial_number], *slot(name, i)) for value, name, i in writes]
    return Program(Instructions(instructions), data_of(Number, numbers))
