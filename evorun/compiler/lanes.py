"""The language of kernels: scalar-looking Python in which each number is a row of SIMD lanes.

Lanes of floats take + - * /, whole constant powers, `abs` and comparisons, and mix with plain numbers. Masks take
& | ^, and lanes of uint32 those, + - * and shifts. Anything else is refused when the kernel is compiled.

The bodies here define each primitive for one lane, a NumPy scalar, so a kernel of width 1 also runs as plain Python.
`lowering` gives the same names their meaning for any width.
"""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Lanes: TypeAlias = Any
Mask: TypeAlias = Any
Item = TypeVar("Item")
Function = TypeVar("Function", bound=Callable[..., Any])

# A kernel's array arguments are flat, and arrive as pointers of these element types.
Floats: TypeAlias = Annotated[NDArray[np.float32], np.float32]
Doubles: TypeAlias = Annotated[NDArray[np.float64], np.float64]
Integers: TypeAlias = Annotated[NDArray[np.int64], np.int64]
Indices: TypeAlias = Annotated[NDArray[np.int32], np.int32]
Words: TypeAlias = Annotated[NDArray[np.uint32], np.uint32]
Bits: TypeAlias = Annotated[NDArray[np.uint64], np.uint64]
# On the host, `tuple[Record]` is a named tuple of such arrays, ints and floats. The caller passes it `packed`.


def inlined(function: Function) -> Function:
    """Mark a function as callable from kernels."""
    function.inlined_in_kernels = True  # type: ignore[attr-defined]
    return function


def compiled_apart(function: Function) -> Function:
    """As `inlined`, for a large function that returns nothing. It is called, and kernels share its code.

    It cannot ask for the length of the slots that it gets.
    """
    function.compiled_apart = True  # type: ignore[attr-defined]
    return inlined(function)


class Zero:
    """Zero in every lane. Values take their element type and their width from one of these."""

    dtype: Any
    width: int

    def __new__(cls, dtype: str, width: int) -> Lanes:
        scalar = np.dtype(dtype).type
        return scalar.__new__(type("Zero", (scalar, Zero), {"width": width}), 0)


class Table(tuple[Item, ...]):
    """Constants of one type, compiled into the kernel. Its length is a compile-time constant."""

    blank: Any = 0  # gives an empty table its type


def table_of(record: type[Item], items: Iterable[Item]) -> Table[Item]:
    """A table of named tuples, with every field converted to its annotated type."""
    table = Table(_as_declared(record, item) for item in items)
    table.blank = _as_declared(record, None)
    return table


def _as_declared(kind: Any, value: Any) -> Any:
    if not hasattr(kind, "_fields"):
        return (int if kind is int else float)(value or 0)
    return kind(*(_as_declared(inner, getattr(value, name, None)) for name, inner in kind.__annotations__.items()))


class Slots(Generic[Item]):
    """A fixed-size array on the stack, made by `local` or `local_matrix`. Its length is that of its first axis."""

    def __init__(self, like: Item, *shape: int) -> None:
        self._like, self._length = like, shape[0]
        self._items: dict[Any, Item] = dict.fromkeys(np.ndindex(shape) if shape[1:] else range(*shape), like)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int | tuple[int, int]) -> Item:
        return self._items[index]

    def __setitem__(self, index: int | tuple[int, int], item: Item) -> None:
        self._items[index] = convert(self[index], item) if isinstance(self._like, np.generic) else item


def local(like: Any, size: int) -> Slots[Any]:
    """Unset slots for values of the type of `like`. They last until the function returns."""
    return Slots(like, size)


def local_matrix(like: Any, rows: int, columns: int) -> Slots[Any]:
    return Slots(like, rows, columns)


def where(mask: Mask, if_true: Lanes, if_false: Lanes) -> Lanes:
    """One of the two choices must be lanes, to give the result its type."""
    chosen: Any = np.where(mask, if_true, if_false)
    return chosen[()]


def negate(mask: Mask) -> Mask:
    return np.logical_not(mask)


def any_lane(mask: Mask) -> bool:
    return bool(mask)


def lane_bits(mask: Mask) -> int:
    """Lane l is bit l, for up to 64 lanes."""
    return int(mask)


def lowest_bit(bits: int) -> int:
    """The place of the lowest bit that is set. One must be."""
    return (bits & -bits).bit_length() - 1


def lane_value(values: Lanes, lane: int) -> Any:
    return values


def lane_numbers(like: Lanes) -> Lanes:
    """0, 1, 2, … across the lanes."""
    return convert(like, 0)


def lane_sum(values: Lanes) -> Any:
    return values


def load(like: Lanes, array: Any, offset: int) -> Lanes:
    """Consecutive elements of an array, one a lane."""
    return array[offset]


def store(array: Any, offset: int, values: Lanes) -> None:
    array[offset] = values


def from_offset(array: Any, offset: int) -> Any:
    return array[offset:]


def convert(like: Lanes, values: Lanes) -> Lanes:
    """The same numbers in the element type of `like`. A plain number fills every lane."""
    return np.array(values).astype(like.dtype)[()]


def is_double(values: Lanes) -> bool:
    return not isinstance(values, np.float32)


def sqrt(values: Lanes) -> Lanes:
    return np.sqrt(values)


def nearest_integer(values: Lanes) -> Lanes:
    return np.rint(values)


def floor(values: Lanes) -> Lanes:
    return np.floor(values)


def exponent_of(values: Lanes) -> Lanes:
    """The e for which a positive, normal number is within a factor √2 of 2ᵉ."""
    mantissa, exponent = np.frexp(values)
    return convert(values, exponent - (mantissa < 0.5**0.5))


def power_of_two(exponent: Lanes) -> Lanes:
    """For a whole exponent that gives a normal number."""
    return np.exp2(exponent)


def as_words(values: Lanes) -> Lanes:
    """Whole floats from 0 to below 2³¹, as uint32."""
    return values.astype(np.uint32)


def rolled(count: int) -> int:
    """Hides a count from the compiler, which unrolls every short loop whose count it knows."""
    return count


@inlined
def afresh(index: int) -> int:
    """The same index, at which the compiler must read again. Else it keeps copies, or stores by a mask: both slower."""
    return rolled(index)


def peek(counter: Integers) -> int:
    """`counter[0]`, which another thread may change. As after `take_ticket`, what its takers had written is seen."""
    return int(counter[0])


def take_ticket(counter: Integers) -> int:
    """Return `counter[0]` and add one to it, atomically. A thread then sees what earlier takers had written."""
    counter[0] += 1
    return int(counter[0]) - 1
