"""A cached kernel is reused exactly when it would compile to the same code."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT

from evorun.compiler import cache
from evorun.compiler.cache import load_kernel
from evorun.compiler.key import kernel_key
from evorun.support.errors import RunError

FILES = {
    "my_limits.py": "HIGH = 2.0\nUNUSED = 3.0\n",
    "my_step.py": '''
import math
from typing import NamedTuple
import numpy as np
import my_limits
from evorun.compiler.lanes import Table, Zero, inlined, lane_sum, negate, sqrt, table_of

class Pair(NamedTuple):
    first: float
    second: float = 4.0

GAIN, TABLE, ZERO, ARRAY = 5.0, Table((6.0, 0.0)), Zero("float32", 8), np.arange(2000.0)
EMPTY = table_of(Pair, ())
second = "not what pair.second reads"

@inlined
def deep(x, shift=7.0):
    return sqrt(x) + shift + math.cos(x) + my_limits.HIGH

@inlined
def step(x):
    """Words."""
    pair = Pair(x)
    def inner():
        return ARRAY[1000]
    return GAIN * deep(x) + TABLE[1] + lane_sum(ZERO) + pair.second + len(EMPTY) + inner()  # a remark

@inlined
def unreached(x):
    return x + 8.0
''',
    "my_kernel.py": """
from evorun.compiler.lanes import Doubles, Floats

def build(step):
    offset = 9.0

    def kernel(out: Doubles):
        out[0] = step(out[0]) + offset

    return kernel
""",
}


@pytest.fixture
def imported(monkeypatch):
    """Imports modules anew from the given texts, in a folder of their own."""
    names = set()

    def import_all(files):
        folder = Path(str(len(list(Path().iterdir()))))
        folder.mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)
            names.add(name[:-3])
            sys.modules.pop(name[:-3], None)
        monkeypatch.syspath_prepend(folder.absolute())
        return [importlib.import_module(name[:-3]) for name in files]

    yield import_all
    for name in names:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("old", "new", "is_reached"),
    [
        ("GAIN * deep", "GAIN / deep", True),
        ("+ shift", "- shift", True),
        ("5.0", "5", True),
        ("6.0, 0.0", "6.0, -0.0", True),
        ('"float32", 8', '"float32", 4', True),
        ('"float32", 8', '"float64", 8', True),
        ("np.arange(2000.0)", "np.arange(2000.0) + (np.arange(2000) == 1000)", True),
        ("table_of(Pair, ())", "table_of(int, ())", True),
        ("4.0", "4.5", True),
        ("7.0", "7.5", True),
        ("9.0", "9.5", True),
        ("HIGH = 2.0", "HIGH = 2.5", True),
        ("import math", "import numpy as math", True),
        ("lane_sum, negate", "nearest_integer as lane_sum, negate", True),
        ("out: Doubles", "out: Floats", True),
        ("UNUSED = 3.0", "UNUSED = 3.5", False),
        ("8.0", "8.5", False),
        ("not what", "nor what", False),
        ("# a remark", "# another", False),
        ("    pair = ", "    # a new line\n\n    pair = ", False),
        ('    """Words."""\n', "", False),
    ],
)
def test_the_key_changes_with_what_a_kernel_reaches_and_with_nothing_else(imported, old, new, is_reached):
    assert "".join(FILES.values()).count(old) == 1
    keys = set()
    for files in (FILES, {name: text.replace(old, new) for name, text in FILES.items()}):
        _, step, kernel = imported(files)
        keys.add(kernel_key(kernel.build(step.step), "host"))
    assert len(keys) == 1 + is_reached


def step_module(body):
    return f"from evorun.compiler.lanes import inlined\nGAIN = 2.0\n@inlined\ndef step(x):\n    return {body}"


def result(build, *arguments):
    out = np.ones(1)
    load_kernel(build, *arguments)(out)
    return out[0]


def test_two_functions_of_one_name_each_run_their_own_code(imported):
    first, second, kernel = imported(
        {"my_a.py": step_module("x + GAIN"), "my_b.py": step_module("x - GAIN"), "my_kernel.py": FILES["my_kernel.py"]}
    )
    assert (result(kernel.build, first.step), result(kernel.build, second.step)) == (12, 8)


def test_equal_arguments_that_compile_differently_are_kept_apart(imported):
    text = FILES["my_kernel.py"].replace("build(step)", "build(value)").replace("step(out[0]) + offset", "value")
    (kernel,) = imported({"my_kernel.py": text})
    assert [np.signbit(result(kernel.build, zero)) for zero in (0.0, -0.0)] == [False, True]


def test_source_that_is_edited_after_its_import_is_not_cached_as_the_old_one(imported, monkeypatch):
    step, kernel = imported({"my_a.py": step_module("x + GAIN"), "my_kernel.py": FILES["my_kernel.py"]})
    monkeypatch.setenv("EVORUN_CACHE", "kernels")
    Path(step.__file__).write_text(step_module("x * 3 * GAIN"))
    with pytest.raises(RunError, match="changed since"):
        cache.compiled(kernel.build, (step.step,), "host")
    assert not list(Path("kernels").glob("*.kernel"))


def test_a_module_that_is_passed_on_is_refused_rather_than_left_out(imported):
    _, step, kernel = imported({**FILES, "my_step.py": FILES["my_step.py"].replace("deep(x) +", "deep(my_limits) +")})
    with pytest.raises(TypeError, match="module"):
        kernel_key(kernel.build(step.step), "host")


PRINT_KEYS = """
import sys
from evorun.rollouts import episode_kernel as episodes
from evorun.populations import noise_kernel as noise
from evorun.tasks.catalog import compiled_task
from evorun.compiler.key import kernel_key
from evorun.networks.kinds import MLP, network_of
import gymnasium

task = compiled_task(gymnasium.make("CartPole-v1"))
network = network_of(MLP, {"hidden": [3], "activation": "tanh", "layer_norm": False}, (4,), 2)
plan = episodes.Plan(task, network, "float32", 8, True)
print(kernel_key(episodes.episode_kernel(plan), "host"), kernel_key(noise.noise_kernel(), "host"))
assert "numba" not in sys.modules
"""


def test_the_products_keys_follow_its_source_in_any_process():
    def keys(*flags, **variables):
        command = [sys.executable, *flags, "-c", PRINT_KEYS]
        return np.array(subprocess.check_output(command, env=os.environ | variables).split())

    before = keys("-OO", PYTHONHASHSEED="1")
    shutil.copytree(ROOT / "evorun", "evorun")
    for name, old, new, changed in (
        ("compiler/lowering.py", "# on a GPU", "# On a GPU", [False, False]),
        ("policies/normalizer.py", "\nCLIP = ", "\nCLIP = 1 + ", [True, False]),
        ("tasks/classic_control/pendulum.py", "0.001 * torque", "0.002 * torque", [False, False]),
        ("physics/softness.py", "1.0 - strength", "2.0 - strength", [False, False]),
        ("tasks/classic_control/cartpole.py", "uniform(-0.05", "uniform(-0.06", [False, False]),
        ("tasks/classic_control/cartpole.py", "* PUSH +", "* PUSH -", [True, False]),
        ("populations/noise_kernel.py", "row >> 32", "row >> 31", [False, True]),
        ("compiler/lowering.py", "align=4", "align=1", [True, True]),
    ):
        file = Path("evorun", name)
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))
        after = keys(PYTHONHASHSEED="2")
        assert (before != after).tolist() == changed, name
        before = after
