"""Uniform and Gaussian noise as a pure function of (key, row, column), so that any part can be rebuilt anywhere."""

from evorun.compiler.cache import Kernel
from evorun.compiler.lanes import (
    Floats,
    Integers,
    Lanes,
    Zero,
    convert,
    inlined,
    lane_numbers,
    lane_value,
    store,
)
from evorun.compiler.random import draw_pair

WIDTH = 16  # part of the definition of the noise: another width would put the columns in another order


@inlined
def _draw_pair(like: Lanes, key: int, row: int, pair: Lanes, gaussian: int) -> tuple[Lanes, Lanes]:
    key += row >> 32  # a counter word has room only for the row's lower half
    return draw_pair(like, convert(pair, key), convert(pair, key >> 32), pair, convert(pair, row), gaussian)


@inlined
def _store_until(out: Floats, offset: int, end: int, values: Lanes) -> None:
    if offset + WIDTH <= end:
        store(out, offset, values)
    else:
        for lane in range(end - offset):
            out[offset + lane] = lane_value(values, lane)


def noise_kernel() -> Kernel:
    real, word = Zero("float32", WIDTH), Zero("uint32", WIDTH)

    def fill(count: int, key: int, rows: Integers, columns: int, gaussian: int, out: Floats) -> None:
        for index in range(count):
            start, end = index * columns, (index + 1) * columns
            for column in range(0, columns, 2 * WIDTH):
                first, second = _draw_pair(real, key, rows[index], lane_numbers(word) + column // 2, gaussian)
                _store_until(out, start + column, end, first)
                _store_until(out, start + column + WIDTH, end, second)

    return fill


@inlined
def pairs_in_row(columns: int) -> int:
    return columns // (2 * WIDTH) * WIDTH + min(WIDTH, columns % (2 * WIDTH))


def noise_thread_kernel() -> Kernel:
    """The same numbers on a GPU, one pair a thread."""
    real, word = Zero("float32", 1), Zero("uint32", 1)

    def fill(thread: int, key: Integers, rows: Integers, columns: int, gaussian: int, out: Floats) -> None:
        index, pair = thread // pairs_in_row(columns), thread % pairs_in_row(columns)
        first, second = _draw_pair(real, key[0], rows[index], convert(word, pair), gaussian)
        column = pair + pair // WIDTH * WIDTH
        store(out, index * columns + column, first)
        if column + WIDTH < columns:
            store(out, index * columns + column + WIDTH, second)

    return fill
