"""Gaussian noise as a pure function of (key, row, column), so that any part can be rebuilt anywhere."""

import math

from evorun.kernels.functions import polynomial, sin_cos
from evorun.kernels.lanes import (
    Floats,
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
from evorun.kernels.toolchain.cache import Kernel

WIDTH = 16  # part of the definition of the noise: another width would put the columns in another order
_FLOAT, _WORD = Zero("float32", WIDTH), Zero("uint32", WIDTH)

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
def _log(x: Lanes) -> Lanes:
    """With x = m·2ᵉ and m within a factor √2 of 1: log x = e·log 2 + 2·atanh((m−1)/(m+1))."""
    bits = reinterpret(_WORD, x) + (_ONE_BITS - _ROOT_HALF_BITS)
    exponent = convert(_FLOAT, bits >> 23) - 127.0
    mantissa = reinterpret(_FLOAT, (bits & _MANTISSA) + _ROOT_HALF_BITS)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return exponent * math.log(2) + 2.0 * ratio * polynomial(ratio * ratio, _ATANH_SERIES)


@inlined
def _uniform(word: Lanes) -> Lanes:
    """In (0, 1]."""
    return (convert(_FLOAT, word >> 8) + 1.0) * 2.0**-24


@inlined
def _box_muller(left: Lanes, right: Lanes) -> tuple[Lanes, Lanes]:
    radius = sqrt(-2.0 * _log(_uniform(left)))
    sine, cosine = sin_cos(_uniform(right) * (2 * math.pi))
    return radius * cosine, radius * sine


@inlined
def _store_until(out: Floats, offset: int, end: int, values: Lanes) -> None:
    if offset + WIDTH <= end:
        store(out, offset, values)
    else:
        for lane in range(end - offset):
            out[offset + lane] = lane_value(values, lane)


def noise_kernel() -> Kernel:
    def fill(key: int, first_row: int, rows: int, columns: int, out: Floats) -> None:
        key_low, key_high = convert(_WORD, key), convert(_WORD, key >> 32)
        for row in range(rows):
            start, end = row * columns, (row + 1) * columns
            for column in range(0, columns, 2 * WIDTH):
                counter = lane_numbers(_WORD) + column // 2
                left, right = threefry(key_low, key_high, counter, convert(_WORD, first_row + row))
                first, second = _box_muller(left, right)
                _store_until(out, start + column, end, first)
                _store_until(out, start + column + WIDTH, end, second)

    return fill
