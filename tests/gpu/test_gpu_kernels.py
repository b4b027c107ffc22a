import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from gpu_cases import CASES, case

from evorun.kernels import catalog
from evorun.kernels.noise import noise_thread_kernel
from evorun.kernels.toolchain.gpu import load_gpu_kernel
from evorun.populations import DensePopulation, GaussianNoise, TableNoise, noise
from evorun.rollouts import gpu as gpu_rollouts
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.gpu import GpuRollouts
from evorun.rollouts.interface import Seeds


def assert_same_bits(on_gpu, on_host):
    assert all(column.is_cuda for column in on_gpu)
    for ours, theirs in zip(on_gpu.to("cpu"), on_host, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_the_cases_cover_every_compiled_task():
    entry_points = {case(env_id)[0].spec.entry_point.removeprefix("gymnasium.envs.") for env_id in CASES}
    assert entry_points == set(catalog._MODULES)


@pytest.mark.parametrize("env_id", CASES)
def test_one_thread_an_episode_gives_the_bits_of_simd_lanes(gpu, env_id):
    env, spec, dtype, population, normalizer = case(env_id)
    simd = CompiledRollouts(env, spec, 1, dtype)
    assert simd.plan.width > 1
    seeds = Seeds(2**40 - 9, 2)  # they cross a multiple of 2³²
    expected = simd.play(population, seeds, normalizer)
    assert len(np.unique(expected.observation_sums, axis=0)) > 100
    assert_same_bits(GpuRollouts(env, spec, gpu, dtype).play(population.to(gpu), seeds, normalizer), expected)


@pytest.mark.parametrize("name", ["noise", *CASES])
def test_every_kernel_compiles_to_ptx_that_links_and_rounds_as_the_host(name):
    script, variables = Path(__file__).with_name("link_for_h100.py"), {**os.environ, "NUMBA_ENABLE_CUDASIM": "0"}
    ptx = subprocess.run([sys.executable, script, name], env=variables, stdout=subprocess.PIPE, check=True).stdout
    arithmetic = re.findall(r"\b(?:add|sub|mul|fma|mad|div|rcp|r?sqrt)\.[\w.]*f\d\d", ptx.decode())
    # Without .rn, the assembler would be free to fuse or to approximate.
    assert arithmetic
    assert all(re.fullmatch(r"\w+\.rn\.f\d\d", instruction) for instruction in arithmetic)
    if name.endswith("-v5"):  # the physics has folded into registers, in the precision asked for
        assert sum("f64" in instruction for instruction in arithmetic) < 10 < len(arithmetic) / 50
        assert max(map(int, re.findall(rb"__local_depot\d+\[(\d+)\]", ptx)), default=0) <= 64


def test_blocks_dense_members_and_real_starts(gpu, monkeypatch):
    env, spec, dtype, population, normalizer = case("CartPole-v1", members=7)
    monkeypatch.setattr(gpu_rollouts, "_MOST_THREADS", 10)
    for members, seeds in (
        (population.part(1, 7), Seeds(3, 4)),
        (DensePopulation(population.rows()[:2]), Seeds(3, 13)),
    ):
        for real in (False, True):
            expected = CompiledRollouts(env, spec, 1, dtype, real).play(members, seeds, normalizer)
            assert_same_bits(GpuRollouts(env, spec, gpu, dtype, real).play(members, seeds, normalizer), expected)


@pytest.mark.parametrize("size", [1, 16, 17, 32, 33, 83])
def test_noise_is_the_hosts(gpu, size):
    sampler = GaussianNoise(2**61 + 5)
    assert np.array_equal(sampler.directions(3, 8, size, gpu).cpu(), sampler.directions(3, 8, size))


def test_table_noise_is_the_hosts(gpu, monkeypatch):
    monkeypatch.setattr(noise, "TABLE_OFFSETS", 512)  # the simulator starts a thread for each pair
    sampler = TableNoise(1, 2)
    assert np.array_equal(sampler.directions(3, 8, 9, gpu).cpu(), sampler.directions(3, 8, 9))


def test_a_kernel_refuses_what_it_would_misread(gpu):
    kernel, rows = load_gpu_kernel(gpu, noise_thread_kernel), torch.arange(2, device=gpu)
    for out in (torch.empty(2, 2), torch.empty(2, 2, device=gpu).double(), torch.empty(2, 2, device=gpu).T):
        with pytest.raises(TypeError, match="contiguous tensor"):
            kernel(4, 0, rows, 2, 1, out)
