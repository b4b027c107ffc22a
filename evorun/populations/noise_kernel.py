"""Uniform and Gaussian noise as a pure function of (key, row, column), so that any part can be rebuilt anywhere."""

import math

from evorun.compiler.cache import Kernel
from evorun.compiler.lanes import (
    Floats,
    Integers,
    Lanes,
    Table,
    Zero,
    convert,
    inlined,
    lane_numbers,
    lane_value,
    reinterpret,
    sqrt,
    store,
)
from evorun.compiler.maths import polynomial, sin_cos

WIDTH = 16  # part of the definition of the noise: another width would put the columns in another order

_ROTATIONS = Table((13, 15, 26, 6, 17, 29, 16, 24))
_KEY_PARITY = 0x1BD11BDA
_ATANH_SERIES = Table(1 / (2 * k + 1) for k in range(5))
_ONE_BITS, _ROOT_HALF_BITS, _MANTISSA = 0x3F800000, 0x3F3504F3, 0x007FFFFF


@inlined
def threefry(key_low: Lanes, key_high: Lanes, left: Lanes, right: Lanes) -> tuple[Lanes, Lanes]:
    """Threefry-2x32 with 20 rounds (Salmon et al. 2011): two random words from two counter words."""
    first, second, third = key_low, key_high, key_low ^ key_high ^ _KEY_PARITY
    left, right = left + first, right + second
    for group in range(5):
        for turn in range(4):
            bits = _ROTATIONS[(4 * group + turn) % 8]
            left = left + right
            right = ((right << bits) | (right >> (32 - bits))) ^ left
        first, second, third = second, third, first
        left, right = left + first, right + second + (group + 1)
    return left, right


@inlined
def _log(x: Lanes, word: Lanes) -> Lanes:
    """With x = m·2ᵉ and m within a factor √2 of 1: log x = e·log 2 + 2·atanh((m−1)/(m+1))."""
    bits = reinterpret(word, x) + (_ONE_BITS - _ROOT_HALF_BITS)
    exponent = convert(x, bits >> 23) - 127.0
    mantissa = reinterpret(x, (bits & _MANTISSA) + _ROOT_HALF_BITS)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return exponent * math.log(2) + 2.0 * ratio * polynomial(ratio * ratio, _ATANH_SERIES)


@inlined
def _uniform(like: Lanes, word: Lanes) -> Lanes:
    """In (0, 1], in steps of 2⁻²⁴."""
    return (convert(like, word >> 8) + 1.0) * 2.0**-24


@inlined
def _draw_pair(like: Lanes, key: int, row: int, pair: Lanes, gaussian: int) -> tuple[Lanes, Lanes]:
    key += row >> 32  # a counter word has room only for the row's lower half
    left, right = threefry(convert(pair, key), convert(pair, key >> 32), pair, convert(pair, row))
    first, second = _uniform(like, left), _uniform(like, right)
    if not gaussian:
        return first, second
    radius = sqrt(-2.0 * _log(first, pair))  # Box and Muller's transform
    sine, cosine = sin_cos(second * (2 * math.pi))
    return radius * cosine, radius * sine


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
