"""NumPy code that was recorded on symbols gives NumPy's results, compiled and interpreted."""

import numpy as np
import pytest

from evorun.compiler.cache import load_kernel
from evorun.compiler.data import for_kernel
from evorun.compiler.lanes import Doubles, Zero, convert, load, local, store
from evorun.compiler.operations import pick, wrap_angle
from evorun.compiler.programs import run
from evorun.compiler.symbols import program_of, reading

UNARY = [
    *("abs", "sqrt", "rint", "floor", "ceil", "trunc", "sign", "square", "exp", "exp2", "log", "log2", "log10"),
    *("log1p", "tanh", "sinh", "cosh", "arctan", "arcsin", "arccos", "isnan", "isfinite", "deg2rad", "degrees"),
    *("logical_not", "round"),
]
BINARY = [
    "add",
    "subtract",
    "multiply",
    "divide",
    "maximum",
    "minimum",
    "less",
    "equal",
    "not_equal",
    "logical_and",
    "logical_xor",
]
EVERYWHERE = [*(f"np.{name}(x)" for name in UNARY), *(f"np.{name}(x, y)" for name in BINARY), "np.clip(x, -1, 2)"]
WHERE_MODERATE = [
    *("np.sin(x)", "np.cos(x)", "np.arctan(np.tan(x / 9))", "np.arctan2(x, y)", "np.hypot(x, y)", "x % y", "x // y"),
    *("x ** y", "x ** 3", "x ** -2", "x ** 0", "x ** 0.5", "abs(x) ** 1.7", "2 ** x", "np.sin(wrap_angle(9 * x))"),
    *(
        "(x > 0) + (y > 0)",
        "1 * (x > 0) + (y > 0)",
        "np.sum(v > 0)",
        "(v > 0).sum()",
        "~(x > 0) & True",
        "5 - 2 * (x < y)",
    ),
    *("np.where(x > y, x > 0, y > 0) | (x == 1)", "np.where(v > 0, v, [7, 8])[1]", "(v > 0).all()", "np.any(v > 1)"),
    *(
        "v.max()",
        "np.min(v)",
        "v.mean()",
        "np.prod(v)",
        "np.cumsum(v)[1]",
        "v.clip(0, 1)[0]",
        "np.clip(v, None, [0, 1])[1]",
    ),
    *(
        "np.linalg.norm(v)",
        "v @ v",
        "np.dot([1, 2], v)",
        "(np.array([[1, 2], [3, 4]]) @ v)[1]",
        "np.sin(np.array([x, y]))[1]",
    ),
    *("np.cross(np.append(v, 1), [3, 4, 5])[0]", "np.outer(v, v).sum(axis=0)[1]", "np.roll(np.hstack([v, 3]), 1)[1]"),
    *(
        "np.zeros_like(v)[0] + x",
        "np.choose(1 * (x > y), [x, 4])",
        "v.astype(int)[0]",
        "round(np.clip(np.where(x == x, x, 0), -5, 5))",
        "np.diff(v)[0]",
        "np.argmax(v)",
        "np.argmin(v)",
        "np.count_nonzero(v)",
        "np.interp(x, [-2, 0, 3], [1, 5, 2])",
        "np.select([x > 1, y > 0], [x, 2], 7)",
        "pick(np.arange(99.0) ** 2, np.clip(np.where(x == x, 9 * x, 0), 0, 98))",
    ),
]
MODERATE = [0.0, 1.0, -1.0, 2.0, -3.0, 0.5, 0.3125, -2.75, 6.5, 1 / 1024]
EXTREME = [np.nan, np.inf, -np.inf, 1e-10, 80.0, -100.0, 700.0, -740.0, 2.0**120, 2.0**-140]


def results(v):
    names = {"np": np, "pick": pick, "wrap_angle": wrap_angle, "x": v[0], "y": v[1], "v": v}
    return [eval(text, names) for text in EVERYWHERE + WHERE_MODERATE]


def program_probe(program, dtype, width):
    zero, double, constants = Zero(dtype, width), Zero("float64", width), for_kernel(program, dtype)
    size = len(EVERYWHERE + WHERE_MODERATE)

    def probe(count: int, values: Doubles, out: Doubles):
        inputs, outputs = local(zero, 2), local(zero, size)
        for at in range(0, count, width):
            for i in range(2):
                inputs[i] = convert(zero, load(double, values, i * count + at))
            run(constants, (inputs, outputs))
            for i in range(size):
                store(out, i * count + at, convert(double, outputs[i]))

    return probe


@pytest.mark.parametrize(
    ("dtype", "width", "tolerance"), [("float32", 8, 2e-5), ("float64", 4, 1e-13), ("float64", 1, 1e-13)]
)
def test_recorded_functions_are_numpys(dtype, width, tolerance):
    program = program_of({"out": results(reading("in", 2))}, {"in": (0, 0), "out": (1, 0)})
    values = np.reshape(np.meshgrid(MODERATE + EXTREME, MODERATE + EXTREME), (2, -1)).astype(dtype)
    values = values[:, :: 1 if width > 1 else 11]
    ours, kernel = np.empty((len(EVERYWHERE + WHERE_MODERATE), values.shape[1])), program_probe
    with np.errstate(all="ignore"):
        run_it = load_kernel(kernel, program, dtype, width) if width > 1 else kernel(program, dtype, 1)
        run_it(values.shape[1], values.astype(float).ravel(), ours.reshape(-1))
        numpys = np.array([results(column) for column in values.T], dtype).T
    is_moderate = np.isin(values, MODERATE).all(axis=0)
    for text, actual, expected in zip(EVERYWHERE + WHERE_MODERATE, ours, numpys, strict=True):
        where = ... if text in EVERYWHERE else is_moderate & ((values[1] != 0) | ("//" not in text))
        np.testing.assert_allclose(actual[where], expected[where], tolerance, tolerance / 10, err_msg=text)
