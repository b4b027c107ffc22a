"""Tables that a kernel gets when it is loaded, so that other numbers need no other kernel."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from evorun.compiler.lanes import Item, Table, table_of


class Number(NamedTuple):
    value: float


class Data(Table[Item]):
    """Only its record's type and its `room` shape a kernel, to which even its length is unknown."""

    needs: int
    room: int
    dtype = "float64"
    symbol = ""

    def packed(self) -> bytes:
        """Its length, and then its records."""
        record = [("", field_dtype(number, self.dtype)) for number in _numbers(self.blank)]
        with np.errstate(over="ignore"):  # a bound beyond float32 is as good as infinite
            return np.int64(len(self)).tobytes() + np.array([(*_numbers(item),) for item in self], record).tobytes()


def field_dtype(number: float, dtype: str) -> str:
    """Integers have the size of the floats, so that nothing is padded."""
    return dtype.replace("float", type(number).__name__)


def data_of(record: type[Item], items: Iterable[Item], needs: int = 0, least_room: int = 40) -> Data[Item]:
    """Its room is for its items or for `needs`, rounded up so that many tables have the same."""
    table = table_of(record, items)
    data = Data(table)
    data.blank, data.needs = table.blank, max(int(needs), len(table), 1)
    data.room = least_room << ((data.needs - 1) // least_room).bit_length()
    return data


def room(data: Data[Any]) -> int:
    """A size for `local`."""
    return data.room


def for_kernel(constants: Any, dtype: str, tight: bool = False, path: str = "data") -> Any:
    """With each `Data` in it named, and in that precision. `tight` leaves no spare room."""
    if isinstance(constants, Data):
        data = copy.copy(constants)
        data.dtype, data.symbol, data.room = dtype, f"{path}_{dtype}", data.needs if tight else data.room
        return data
    if not hasattr(constants, "_fields"):
        return constants
    return constants._make(for_kernel(part, dtype, tight, f"{path}_{n}") for n, part in enumerate(constants))


def _numbers(nested: Any) -> Iterator[Any]:
    for part in nested:
        yield from _numbers(part) if isinstance(part, tuple) else [part]
