"""Elementary functions on lanes, as polynomials: a library call would take the lanes one by one."""

import math

import numpy as np

from evorun.compiler.lanes import (
    Lanes,
    Mask,
    Table,
    exponent_of,
    inlined,
    is_double,
    nearest_integer,
    power_of_two,
    sqrt,
    where,
)


def _taylor(first_power: int, terms: int) -> Table[float]:
    return Table((-1) ** k / math.factorial(2 * k + first_power) for k in range(terms))


_SINE, _COSINE = _taylor(1, 6), _taylor(0, 7)
_SINE_DOUBLE, _COSINE_DOUBLE = _taylor(1, 11), _taylor(0, 11)
_ARCTAN = Table((-1) ** k / (2 * k + 1) for k in range(12))
# π in two parts, the first exact in float32, so that subtracting many turns loses no digits.
_PI_HEAD = float(np.float32(math.pi))
_PI_TAIL = math.pi - _PI_HEAD
_LOG_2_HEAD = 0.693359375  # likewise
_LOG_2_TAIL = -2.1219444005469057e-4
_EXP, _EXP_DOUBLE = (Table(1 / math.factorial(k) for k in range(terms)) for terms in (8, 14))
_ATANH, _ATANH_DOUBLE = (Table(1 / (2 * k + 1) for k in range(terms)) for terms in (5, 11))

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
    """Three halvings of the angle bring it within reach of a short series. The square of `x` must be finite."""
    for _ in range(3):
        x = x / (1.0 + sqrt(1.0 + x * x))
    return 8.0 * x * polynomial(x * x, _ARCTAN)


@inlined
def exp(x: Lanes) -> Lanes:
    """eˣ = 2ⁿ·eʳ with a small r. The power is applied in halves, so that the result can overflow or vanish."""
    bound = 1400.0 if is_double(x) else 170.0
    x = clip(x, -bound, bound)
    twos = nearest_integer(x * (1 / math.log(2)))
    rest, half = x - twos * _LOG_2_HEAD - twos * _LOG_2_TAIL, nearest_integer(0.5 * twos)
    series = polynomial(rest, _EXP_DOUBLE) if is_double(x) else polynomial(rest, _EXP)
    return series * power_of_two(half) * power_of_two(twos - half)


@inlined
def log_of_moderate(x: Lanes) -> Lanes:
    """For a positive number far from its type's limits. With x = m·2ᵉ: log x = e·log 2 + 2·atanh((m−1)/(m+1))."""
    exponent = exponent_of(x)
    mantissa = x * power_of_two(-exponent)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = polynomial(ratio * ratio, _ATANH_DOUBLE) if is_double(x) else polynomial(ratio * ratio, _ATANH)
    return exponent * math.log(2) + 2.0 * ratio * series


@inlined
def log(x: Lanes) -> Lanes:
    shift = where(x < 1e-30, 60.0, where(x > 1e30, -60.0, 0.0 * x))
    usual = log_of_moderate(x * power_of_two(shift)) - shift * math.log(2)
    return where(x > 0.0, where(x < math.inf, usual, x), where(x == 0.0, -math.inf, x * math.nan))


@inlined
def precise_tanh(x: Lanes) -> Lanes:
    return 1.0 - 2.0 / (exp(2.0 * x) + 1.0) if is_double(x) else tanh(x)


@inlined
def tanh(x: Lanes) -> Lanes:
    """Accurate to float32, which is the precision of all policies."""
    x = clip(x, -_TANH_SATURATION, _TANH_SATURATION)
    square = x * x
    return x * polynomial(square, _TANH_NUMERATOR) / polynomial(square, _TANH_DENOMINATOR)
