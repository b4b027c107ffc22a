"""Elementary functions on lanes, as polynomials: a library call would take the lanes one by one."""

import math

import numpy as np

from evorun.compiler.lanes import Lanes, Mask, Table, inlined, is_double, nearest_integer, sqrt, where


def _taylor(first_power: int, terms: int) -> Table[float]:
    return Table((-1) ** k / math.factorial(2 * k + first_power) for k in range(terms))


_SINE, _COSINE = _taylor(1, 6), _taylor(0, 7)
_SINE_DOUBLE, _COSINE_DOUBLE = _taylor(1, 11), _taylor(0, 11)
_ARCTAN = Table((-1) ** k / (2 * k + 1) for k in range(12))
# π in two parts, the first exact in float32, so that subtracting many turns loses no digits.
_PI_HEAD = float(np.float32(math.pi))
_PI_TAIL = math.pi - _PI_HEAD

# A minimax fit of tanh(x)/x as a ratio of polynomials in x², with relative error 2.2e-8 up to x = 9.
_TANH_NUMERATOR = Table((1.0, 0.1338398041, 0.003498996247, 2.066126542e-05, 1.341982599e-08))
_TANH_DENOMINATOR = Table((1.0, 0.467173019, 0.02589020702, 0.0003291038653, 7.804731017e-07))
_TANH_SATURATION = 9.0


@inlined
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger one, or `b` if either is NaN."""
    return where(a > b, a, b)


@inlined
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller one, or `b` if either is NaN."""
    return where(a < b, a, b)


@inlined
def clip(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """`x` within the bounds. NaN stays NaN."""
    return minimum(high, maximum(low, x))


@inlined
def is_finite(x: Lanes) -> Mask:
    return abs(x) < math.inf


@inlined
def polynomial(x: Lanes, coefficients: Table[float]) -> Lanes:
    """Horner's rule, on coefficients from the constant term up."""
    last = len(coefficients) - 1
    total = x * coefficients[last] + coefficients[last - 1]
    for power in range(last - 2, -1, -1):
        total = total * x + coefficients[power]
    return total


@inlined
def wrap_angle(angle: Lanes) -> Lanes:
    """The same direction, within [−π, π]."""
    turns = nearest_integer(angle * (0.5 / math.pi))
    return angle - turns * (2 * _PI_HEAD) - turns * (2 * _PI_TAIL)


@inlined
def sin_cos(angle: Lanes) -> tuple[Lanes, Lanes]:
    half_turns = nearest_integer(angle * (1 / math.pi))
    rest = angle - half_turns * _PI_HEAD - half_turns * _PI_TAIL
    sign = 1.0 - 4.0 * abs(0.5 * half_turns - nearest_integer(0.5 * half_turns))  # −1 when odd
    square = rest * rest
    if is_double(angle):
        return sign * rest * polynomial(square, _SINE_DOUBLE), sign * polynomial(square, _COSINE_DOUBLE)
    return sign * rest * polynomial(square, _SINE), sign * polynomial(square, _COSINE)


@inlined
def arctan(x: Lanes) -> Lanes:
    """Three halvings of the angle bring it within reach of a short series."""
    for _ in range(3):
        x = x / (1.0 + sqrt(1.0 + x * x))
    return 8.0 * x * polynomial(x * x, _ARCTAN)


@inlined
def tanh(x: Lanes) -> Lanes:
    """Accurate to float32, which is the precision of all policies."""
    x = clip(x, -_TANH_SATURATION, _TANH_SATURATION)
    square = x * x
    return x * polynomial(square, _TANH_NUMERATOR) / polynomial(square, _TANH_DENOMINATOR)
