import ctypes
import logging
import math
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import ROOT
from kernel_probes import functions_probe, network_probe, threefry_probe

from evorun.kernels.network import across_members, within_member
from evorun.kernels.toolchain import cache
from evorun.kernels.toolchain.cache import load_kernel
from evorun.policies.architecture import Architecture
from evorun.policies.layout import Layout
from evorun.policies.modules import build_module
from evorun.populations import GaussianNoise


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


@pytest.mark.parametrize(
    ("key_and_counter", "expected"),
    [  # Random123's known answers for Threefry-2x32-20
        ([0, 0, 0, 0], [0x6B200159, 0x99BA4EFE]),
        ([0xFFFFFFFF] * 4, [0x1CB996FC, 0xBB002BE7]),
        ([0x13198A2E, 0x03707344, 0x243F6A88, 0x85A308D3], [0xC4923A9C, 0x483DF7A0]),
    ],
)
def test_threefry_known_answers(key_and_counter, expected):
    words = np.array(key_and_counter, np.int64)
    load_kernel(threefry_probe)(words)
    assert words[:2].tolist() == expected


def test_noise_is_standard_normal_and_uncorrelated():
    noise = GaussianNoise(1).directions(0, 4000, 50).astype(float)
    ordered = torch.from_numpy(np.sort(noise, axis=None))
    gap = (torch.special.ndtr(ordered) - torch.linspace(0, 1, noise.size)).abs().max()
    assert gap < 1.63 / math.sqrt(noise.size)  # Kolmogorov-Smirnov at 1%
    columns = np.hstack([noise[1:], noise[:-1], GaussianNoise(2**32 + 1).directions(1, 4000, 50)])
    assert abs(np.corrcoef(columns.T) - np.eye(150)).max() < 5 / math.sqrt(4000)


@pytest.mark.parametrize(
    ("arrange", "architecture", "width"),
    [
        (across_members, Architecture(3, (), 2), 8),
        (across_members, Architecture(4, (7, 12), 3, "tanh", layer_norm=True), 16),
        (across_members, Architecture(2, (6,), 1, "softsign"), 8),
        (within_member, Architecture(3, (13, 130), 3, "relu"), 1),
    ],
)
def test_compiled_networks_equal_the_torch_module(arrange, architecture, width):
    _, places, size = arrange(architecture, width) if width > 1 else arrange(architecture)
    generator, module = torch.Generator().manual_seed(0), build_module(architecture)
    members = torch.randn(width, architecture.size, generator=generator) / 2
    inputs = torch.randn(architecture.inputs, width, generator=generator)
    weights, outputs = np.zeros(size, np.float32), np.empty((architecture.outputs, width), np.float32)
    for lane, member in enumerate(members):
        weights[places + lane] = member.numpy()
    load_kernel(network_probe, arrange, architecture, width)(weights, inputs.numpy(), outputs)
    for lane, member in enumerate(members):
        Layout(module).write(member)
        assert outputs[:, lane] == pytest.approx(module(inputs[None, :, lane])[0].detach().numpy(), abs=2e-5)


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
    callee = tmp_path / "evorun/kernels/functions.py"
    callee.write_text(callee.read_text().replace("sign = 1.0 - 4.0 *", "sign = -1.0 + 4.0 *"))
    assert float(subprocess.check_output([sys.executable, "-c", code])) == -float(before)
