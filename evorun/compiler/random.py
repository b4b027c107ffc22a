"""Random numbers on lanes, each a pure function of a key and two counters."""

import math

from evorun.compiler.lanes import Lanes, Table, as_words, convert, inlined, sqrt
from evorun.compiler.maths import log_of_moderate, sin_cos

_ROTATIONS = Table((13, 15, 26, 6, 17, 29, 16, 24))
_KEY_PARITY = 0x1BD11BDA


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
def _uniform(like: Lanes, word: Lanes) -> Lanes:
    """In (0, 1], in steps of 2⁻²⁴."""
    return (convert(like, word >> 8) + 1.0) * 2.0**-24


@inlined
def draw_pair(
    like: Lanes, key_low: Lanes, key_high: Lanes, pair: Lanes, row: Lanes, gaussian: int
) -> tuple[Lanes, Lanes]:
    left, right = threefry(key_low, key_high, pair, row)
    first, second = _uniform(like, left), _uniform(like, right)
    if not gaussian:
        return first, second
    radius = sqrt(-2.0 * log_of_moderate(first))  # Box and Muller's transform
    sine, cosine = sin_cos(second * (2 * math.pi))
    return radius * cosine, radius * sine


@inlined
def uniform_pair(key_low: Lanes, key_high: Lanes, step: Lanes, pair: Lanes) -> tuple[Lanes, Lanes]:
    """The arguments are whole floats up to 2²⁴, which an episode's state can hold in either precision."""
    return draw_pair(step, as_words(key_low), as_words(key_high), as_words(pair), as_words(step), False)


@inlined
def normal_pair(key_low: Lanes, key_high: Lanes, step: Lanes, pair: Lanes) -> tuple[Lanes, Lanes]:
    return draw_pair(step, as_words(key_low), as_words(key_high), as_words(pair), as_words(step), True)
