"""NumPy's functions of single numbers, for symbols. Most are written in terms of a few that lanes have."""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from evorun.compiler import lanes, maths
from evorun.compiler.symbols import Symbol, Untraceable, as_mask, as_number, as_symbol, marked, parts

_MOST_FACTORS = 64  # of a whole power that is multiplied out


def _on_numbers(function: Any, is_mask: bool = False) -> Callable[..., Any]:
    return lambda *operands: Symbol(function, *map(as_number, operands), is_mask=is_mask)


def _logical(function: Any) -> Callable[..., Any]:
    return lambda *operands: Symbol(function, *map(as_mask, operands), is_mask=True)


def _are_masks(*operands: Any) -> bool:
    return all(as_symbol(operand).is_mask for operand in operands)


def _bitwise(function: Any) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        if not _are_masks(*operands):
            raise Untraceable(
                "&, |, ^ and ~ are for conditions. Put each comparison in brackets: (a < b) | (c > d). "
                "For a number's bits, use % 2 and // 2."
            )
        return _logical(function)(*operands)

    return apply


def _arithmetic(on_numbers: Any, on_masks: Any) -> Callable[..., Any]:
    return lambda a, b: (_logical(on_masks) if _are_masks(a, b) else _on_numbers(on_numbers))(a, b)


def _where(condition: Any, if_true: Any, if_false: Any) -> Any:
    if not isinstance(condition, Symbol):
        return if_true if condition else if_false
    chosen = Symbol(lanes.where, as_mask(condition), as_number(if_true), as_number(if_false))
    return as_mask(chosen) if _are_masks(if_true, if_false) else chosen


def _clip(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else _where(low > x, low, x)
    return x if high is None else _where(high < x, high, x)


def _power(base: Any, exponent: Any) -> Any:
    base = as_number(base)
    if not isinstance(exponent, Symbol):
        if exponent == 0.5:
            return np.sqrt(base)
        if float(exponent).is_integer() and abs(exponent) <= _MOST_FACTORS:
            product = functools.reduce(operator.mul, [base] * abs(int(exponent)) or [1.0])
            return 1 / product if exponent < 0 else product
    exponent = as_number(exponent)
    parity = exponent % 2
    sign = _where((base >= 0) | (parity == 0), 1.0, _where(parity == 1, -1.0, math.nan))
    return _where((exponent == 0) | (base == 1), 1.0, sign * np.exp(exponent * np.log(abs(base))))


def _remainder(x: Any, y: Any) -> Any:
    """A quotient that has been rounded up to a whole number leaves the wrong sign."""
    rest = x - np.floor(x / y) * y
    return _where(rest * y < 0, rest + y, rest)


def _arctan2(y: Any, x: Any) -> Any:
    y, x = as_number(y), as_number(x)
    is_steep = abs(y) > abs(x)
    shorter, longer = _where(is_steep, abs(x), abs(y)), _where(is_steep, abs(y), abs(x))
    angle: Any = Symbol(maths.arctan, _where(shorter == 0, 0.0, shorter / longer))
    angle = _where(is_steep, math.pi / 2 - angle, angle)
    angle = _where(_has_minus(x), math.pi - angle, angle)
    return _where(_has_minus(y), -angle, angle)


def _has_minus(x: Any) -> Any:
    return (x < 0) | (1 / x < 0)  # −0 too


_FORMS: dict[str, Callable[..., Any]] = {
    "add": _arithmetic(operator.add, operator.or_),
    "multiply": _arithmetic(operator.mul, operator.and_),
    "subtract": _on_numbers(operator.sub),
    "divide": _on_numbers(operator.truediv),
    "negative": _on_numbers(operator.neg),
    "absolute": _on_numbers(abs),
    "sqrt": _on_numbers(lanes.sqrt),
    "rint": _on_numbers(lanes.nearest_integer),
    "floor": _on_numbers(lanes.floor),
    "exp": _on_numbers(maths.exp),
    "log": _on_numbers(maths.log),
    "tanh": _on_numbers(maths.precise_tanh),
    "less": _on_numbers(operator.lt, is_mask=True),
    "less_equal": _on_numbers(operator.le, is_mask=True),
    "greater": _on_numbers(operator.gt, is_mask=True),
    "greater_equal": _on_numbers(operator.ge, is_mask=True),
    "equal": _on_numbers(operator.eq, is_mask=True),
    "not_equal": _on_numbers(operator.ne, is_mask=True),
    "logical_and": _logical(operator.and_),
    "logical_or": _logical(operator.or_),
    "logical_xor": _logical(operator.xor),
    "logical_not": _logical(lanes.negate),
    "bitwise_and": _bitwise(operator.and_),
    "bitwise_or": _bitwise(operator.or_),
    "bitwise_xor": _bitwise(operator.xor),
    "invert": _bitwise(lanes.negate),
    "sin": lambda x: parts(Symbol(maths.sin_cos, as_number(x)))[0],
    "cos": lambda x: parts(Symbol(maths.sin_cos, as_number(x)))[1],
    "tan": lambda x: np.sin(x) / np.cos(x),
    "arctan2": _arctan2,
    "arctan": lambda x: _arctan2(x, 1.0),
    "arcsin": lambda x: _arctan2(x, np.sqrt((1 - x) * (1 + x))),
    "arccos": lambda x: _arctan2(np.sqrt((1 - x) * (1 + x)), x),
    "sinh": lambda x: np.tanh(x) * np.cosh(x),
    "cosh": lambda x: 0.5 * (np.exp(x) + np.exp(-x)),
    "exp2": lambda x: np.exp(x * math.log(2)),
    "log2": lambda x: np.log(x) / math.log(2),
    "log10": lambda x: np.log(x) / math.log(10),
    "log1p": lambda x: _where((1 + x == 1) | (x == math.inf), x, np.log(1 + x) * (x / (1 + x - 1))),
    "power": _power,
    "square": lambda x: x * x,
    "hypot": lambda x, y: np.sqrt(x * x + y * y),
    "remainder": _remainder,
    "floor_divide": lambda x, y: np.rint((x - x % y) / y),
    "ceil": lambda x: -np.floor(-x),
    "trunc": lambda x: _where(x < 0, np.ceil(x), np.floor(x)),
    "sign": lambda x: _where(x > 0, 1.0, _where(x < 0, -1.0, x)),
    "maximum": lambda a, b: _where((a > b) | (a != a), a, b),
    "minimum": lambda a, b: _where((a < b) | (a != a), a, b),
    "clip": _clip,
    "isnan": lambda x: x != x,
    "isfinite": lambda x: abs(x) < math.inf,
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / math.pi)),
    **dict.fromkeys(("positive", "conjugate"), lambda x: x),
}


@functools.cache
def elementwise(ufunc: Any) -> Any:
    """The same ufunc for arrays of symbols and plain numbers."""
    if not (form := _FORMS.get(ufunc.__name__)):
        raise Untraceable(
            f"np.{ufunc.__name__} has no compiled form. Write it with others, such as np.exp and np.where."
        )

    def apply(*operands: Any) -> Any:
        return (form if any(isinstance(operand, Symbol) for operand in operands) else ufunc)(*operands)

    return np.frompyfunc(apply, ufunc.nin, 1, **({"identity": ufunc.identity} if ufunc.nin == 2 else {}))


def _each(function: Callable[..., Any], *operands: Any) -> Any:
    return np.frompyfunc(function, len(operands), 1)(*(np.asarray(operand, object) for operand in operands))


def pick(table: Any, index: Any) -> Any:
    """`table[int(index)]`. An index beyond the table is an error in plain Python, and gives NaN in a kernel."""
    if not isinstance(index, Symbol):
        if not 0 <= index < len(table):
            raise Untraceable(f"the index {index:g} is outside the table's 0 to {len(table) - 1}. Use np.clip or %.")
        return np.asanyarray(table[int(index)])[()]
    return _choose(np.floor(as_number(index)), table)


def _choose(index: Any, options: Any) -> Any:
    return marked(_select([index == number for number in range(len(options))], options, math.nan))


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = _each(_where, condition, choice, default)
    return default


def _interp(x: Any, xp: Any, fp: Any) -> Any:
    """Each stretch adds the part of its rise that `x` has passed."""
    shares = (np.clip((x - start) / (end - start), 0, 1) for start, end in itertools.pairwise(xp))
    return sum((share * (high - low) for share, (low, high) in zip(shares, itertools.pairwise(fp), strict=True)), fp[0])


def _argmax(values: Any) -> Any:
    (best, *others), index = np.ravel(values), 0
    for number, value in enumerate(others, 1):
        best, index = np.maximum(best, value), _where(value > best, number, index)
    return index


def _reduction(ufunc: Any) -> Callable[..., Any]:
    return lambda values, axis=None, **options: ufunc.reduce(
        np.stack([values]).reshape(np.shape(values) or 1), axis, **options
    )


# Those whose own code would decide by a value.
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: functools.partial(_each, _where),
    np.clip: lambda a, a_min=None, a_max=None, *, min=None, max=None: _each(
        _clip, a, a_min if min is None else min, a_max if max is None else max
    ),
    np.choose: _choose,
    np.select: _select,
    np.interp: _interp,
    np.argmax: _argmax,
    np.argmin: lambda values: _argmax(-values),
    np.count_nonzero: lambda values: np.sum(values != 0),
    np.round: lambda values, decimals=0: np.rint(values * 10.0**decimals) / 10.0**decimals,
    np.sum: _reduction(np.add),
    np.any: _reduction(np.logical_or),
    np.all: _reduction(np.logical_and),
}


def wrap_angle(angle: Any) -> Any:
    """The same direction within [−π, π], for a number or an array. It is faster and more exact than with %."""
    if np.asarray(angle).dtype != object:
        return maths.wrap_angle(angle)
    return marked(_each(_on_numbers(maths.wrap_angle), angle))
