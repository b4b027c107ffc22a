"""Compiled lanes mean what the same source means as plain Python on NumPy's scalars."""

import importlib
import random
from pathlib import Path

import numpy as np
import pytest

from evorun.compiler.cache import load_kernel
from evorun.support.errors import UsageError

MODULE = """
from evorun.compiler.lanes import *
from evorun.compiler.maths import *

def build(dtype, width):
    zero, double = Zero(dtype, width), Zero("float64", width)

    def kernel(count: int, values: Doubles, out: Doubles):
        slots, matrix = local(zero, 2), local_matrix(zero, 3, 5)
        for at in range(0, count, width):
            x, y = convert(zero, load(double, values, at)), convert(zero, load(double, values, count + at))
            slots[0], slots[1], matrix[2, 4] = x, 0.1, y
            {body}

    return kernel
"""
# No product stands directly in a sum, where compiled code fuses the two and so rounds once.
NUMBERS = [
    *("({n} + {c})", "({c} - {n})", "abs({n} * {n})", "({n} / {n})", "abs({n} * {c})", "(-abs({n}))"),
    *("abs({n} ** 2)", "({n} ** -1)", "({n} ** 0)", "sqrt({n})", "nearest_integer({n})", "convert(zero, {m})"),
    *("where({m}, {n}, {c})", "where({m}, {c}, {n})", "maximum({n}, {n})", "clip({n}, -1.5, {n})"),
    *("({n} + len(matrix))", "({n} / len(slots))", "convert(zero, convert(double, {n}) / 3)"),
]
MASKS = [
    *(f"({{n}} {symbol} {{{other}}})" for symbol in ("<", "<=", ">", ">=", "==", "!=") for other in "nc"),
    *("({m} & {m})", "({m} | {m})", "({m} ^ {m})", "negate({m})", "is_finite({n})", "({m} & is_double({n}))"),
]
LEAVES = {"n": ["x", "y", "slots[0]", "slots[1]", "matrix[2, 4]"], "m": ["(x < y)", "(x != y)"], "c": ["2", "0.3"]}


class Expression(dict):
    def __init__(self, generator, depth):
        self.generator, self.depth = generator, depth

    def __missing__(self, kind):
        forms = {"n": NUMBERS, "m": MASKS}.get(kind) if self.depth else None
        return self.generator.choice(forms or LEAVES[kind]).format_map(Expression(self.generator, self.depth - 1))


@pytest.fixture
def builder(monkeypatch, tmp_path):
    def written(*lines):
        Path("mine.py").write_text(MODULE.format(body=f"\n{' ' * 12}".join(lines)))
        monkeypatch.syspath_prepend(tmp_path)
        return importlib.import_module("mine").build

    return written


@pytest.mark.parametrize(("dtype", "width"), [("float32", 8), ("float64", 4)])
def test_random_expressions_have_one_meaning(builder, dtype, width):
    expressions = [form.format_map(Expression(random.Random(f"{dtype}{form}"), 2)) for form in NUMBERS + MASKS]
    build = builder(*(f"store(out, {i} * count + at, convert(double, {e}))" for i, e in enumerate(expressions)))
    special = [0, 1, -2, 0.3, 2.5, 1e30, np.inf, np.nan]
    values = np.array(np.meshgrid(special, special), float).ravel()
    compiled, plain = np.empty((2, len(expressions), 64))
    load_kernel(build, dtype, width)(64, values, compiled)
    with np.errstate(all="ignore"):
        build(dtype, 1)(64, values, plain.reshape(-1))
    for expression, ours, numpys in zip(expressions, compiled, plain, strict=True):
        np.testing.assert_allclose(ours, numpys, rtol=4 * np.finfo(dtype).eps, err_msg=expression)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("x = 1.0 if x > y else x", "use where(mask, a, b)"),
        ("x = (x > y) * 0.5", "has no mul(boolx4, float64)"),
        ("x = clip(x > y, 0.0, 1.0)", "has no gt("),
    ],
)
def test_what_the_language_lacks_is_refused_at_the_users_line(builder, line, words):
    with pytest.raises(UsageError, match=r"^Cannot compile [^\n]*$") as refusal:
        load_kernel(builder(line), "float32", 4)
    assert f"mine.py, line 13: {line}: " in str(refusal.value)
    assert words in str(refusal.value)


def test_an_error_that_only_inlining_rules_out_is_no_reason_to_refuse_a_kernel(builder):
    out = np.zeros(4)
    build = builder("strides = local(0, 1)", "strides[0] = 2", "for i in range(0, count, strides[0]): out[i] = 1")
    load_kernel(build, "float32", 4)(4, np.zeros(8), out)
    assert out.tolist() == [1, 0, 1, 0]
