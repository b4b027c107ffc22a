import ctypes
import logging
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import ROOT
from kernel_probes import functions_probe, threefry_probe

from evorun.compiler import cache
from evorun.compiler.cache import load_kernel
from evorun.compiler.maths import arctan


@pytest.mark.parametrize("wrong", [np.zeros(8, np.float32), np.zeros(16)[::2], [0.0] * 8])
def test_a_kernel_refuses_an_array_that_it_would_misread(wrong):
    with pytest.raises(ctypes.ArgumentError):
        load_kernel(functions_probe, "float32")(8, wrong, np.empty((4, 8)))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 5e-7), ("float64", 2e-14)])
def test_elementary_functions_equal_numpys(dtype, tolerance):
    x = np.linspace(-100, 100, 80_000).astype(dtype).astype(float)
    sine, cosine, tanh, wrapped = out = np.empty((4, len(x)))
    load_kernel(functions_probe, dtype)(len(x), x, out)
    assert np.abs([sine - np.sin(x), cosine - np.cos(x)]).max() < tolerance
    assert abs(wrapped - np.arctan2(np.sin(x), np.cos(x))).max() < tolerance
    assert abs(tanh - np.tanh(x)).max() < 5e-7


def first_word():
    cache._load.cache_clear()
    words = np.zeros(4, np.int64)
    load_kernel(threefry_probe)(words)
    return words[0]


def test_the_cache_is_reused_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("EVORUN_CACHE", str(tmp_path))
    expected = first_word()
    (file,) = tmp_path.glob("*.kernel")
    file.write_bytes(file.read_bytes()[:-50])
    assert first_word() == expected
    monkeypatch.setattr(cache, "start_module", None)
    assert first_word() == expected


def test_processes_that_start_together_compile_once(tmp_path, monkeypatch):
    monkeypatch.setenv("EVORUN_CACHE", str(tmp_path / "new"))
    code = "import logging; logging.basicConfig(level=20); import evorun.populations.noise as n; n.load_noise_kernel()"
    processes = [subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) for _ in range(3)]
    assert sum(process.communicate()[1].count(b"Compiling") for process in processes) == 1


def test_an_unwritable_cache_only_warns(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EVORUN_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr(logging.getLogger("evorun"), "propagate", True)
    assert first_word() == 0x6B200159
    assert "EVORUN_CACHE" in caplog.text


def test_a_changed_callee_in_another_file_is_recompiled(tmp_path, monkeypatch):
    monkeypatch.setenv("EVORUN_CACHE", str(tmp_path))
    shutil.copytree(ROOT / "evorun", tmp_path / "evorun")
    code = "from evorun.populations import GaussianNoise; print(GaussianNoise(0).directions(0, 1, 1)[0, 0])"
    before = subprocess.check_output([sys.executable, "-c", code])
    callee = tmp_path / "evorun/compiler/maths.py"
    callee.write_text(callee.read_text().replace("sign = 1.0 - 4.0 *", "sign = -1.0 + 4.0 *"))
    assert float(subprocess.check_output([sys.executable, "-c", code])) == -float(before)


def test_arctan_is_numpys():
    x = np.concatenate([np.linspace(-3, 3, 601), np.geomspace(1e-12, 1e12, 49)])
    np.testing.assert_allclose(arctan(x), np.arctan(x), rtol=1e-15)


def test_the_cache_forgets_the_kernels_that_were_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("EVORUN_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_CACHE_BYTES", 3500)
    (tmp_path / "notes.txt").write_bytes(bytes(5000))
    for name in "abcad":
        time.sleep(0.02)  # file times are coarse
        assert cache.cached(name, lambda: bytes(1000)) == bytes(1000)
    assert {file.stem for file in tmp_path.iterdir()} == {"a", "c", "d", "notes"}
