import dataclasses
import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from cuda.bindings import nvjitlink
from gpu_cases import ALIKE, CASES, SPATIAL, case
from helpers import ROOT
from rollout_cases import column_pairs, mlp, setting

from evorun.compiler.cache import compiled
from evorun.compiler.gpu import load_gpu_kernel
from evorun.environments.making import EnvSpec
from evorun.environments.variation import Variation
from evorun.networks.kinds import network_of
from evorun.populations import DensePopulation, GaussianNoise, TableNoise, noise
from evorun.populations.noise_kernel import noise_thread_kernel
from evorun.rollouts import gpu as gpu_rollouts
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.episode_kernel import episode_thread_kernel
from evorun.rollouts.gpu import GpuRollouts
from evorun.rollouts.interface import Seeds
from evorun.tasks.task import Noise


def assert_same_bits(on_gpu, on_host):
    assert all(column.is_cuda for column, _ in column_pairs(on_gpu, on_host))
    for ours, theirs in column_pairs(on_gpu.to("cpu"), on_host):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def stack_in(ptx):
    return sum(map(int, re.findall(rb"__local_depot\d+\[(\d+)\]", ptx)))


def test_the_cases_cover_every_compiled_task():
    covered = {case(env_id)[0].spec.entry_point.partition(":")[0].rpartition(".")[2] for env_id in CASES}
    files = [*ROOT.glob("evorun/tasks/classic_control/[a-z]*.py"), *ROOT.glob("evorun/tasks/mujoco/*_v5.py")]
    assert covered | ALIKE == {file.stem for file in files}


@pytest.mark.parametrize("env_id", CASES)
def test_one_thread_an_episode_gives_the_bits_of_simd_lanes(gpu, env_id):
    env, spec, dtype, population, normalizer = case(env_id)
    simd = CompiledRollouts(env, spec, 1, dtype)
    assert simd.plan.width > 1
    seeds = Seeds(2**40 - 9, 2)  # they cross a multiple of 2³²
    expected = simd.play(population, seeds, normalizer)
    assert len(np.unique(expected.observation_sums, axis=0)) > 100
    assert_same_bits(GpuRollouts(env, spec, gpu, dtype).play(population.to(gpu), seeds, normalizer), expected)


def test_an_own_varied_and_noisy_task_under_an_lstm_gives_the_hosts_bits_and_assembles(gpu, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/examples")
    variation = Variation((("mass", 0.8, 1.2),), Noise(0.01, 0.1))
    env, spec, _, normalizer = setting(EnvSpec("quadrotor:Quadrotor-v0", max_steps=30, variation=variation))
    spec = dataclasses.replace(spec, network=network_of("evorun.networks.lstm.LSTM", {"units": 3}, (12,), 4))
    population = DensePopulation(GaussianNoise(0).directions(0, 5, spec.network.size))
    expected = CompiledRollouts(env, spec, 1, "float32").play(population, Seeds(7, 3), normalizer)
    assert len(set(expected.returns)) == 15
    assert_same_bits(GpuRollouts(env, spec, gpu, "float32").play(population, Seeds(7, 3), normalizer), expected)
    assert assembled_for_h100(ptx_of(env, spec, "float32"))[0] > 8


def assembled_for_h100(ptx):
    """NVIDIA's report: the registers of a thread, and the bytes of its stack."""
    linker = nvjitlink.create(3, ["-arch=sm_90", "-verbose", "-no-cache"])
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), "kernel")
    nvjitlink.complete(linker)
    nvjitlink.get_info_log(linker, log := bytearray(nvjitlink.get_info_log_size(linker)))
    return tuple(map(int, re.search(rb"used (\d+) registers.* (\d+) stack", log).groups()))


def ptx_of(env, spec, dtype):
    return compiled(episode_thread_kernel, (GpuRollouts(env, spec, "cuda:0", dtype).plan,), "ptx").code


@pytest.mark.parametrize("name", ["noise", *CASES])
def test_every_kernel_compiles_to_ptx_that_assembles_and_rounds_as_the_host(name):
    ptx = compiled(noise_thread_kernel, (), "ptx").code if name == "noise" else ptx_of(*case(name)[:3])
    assert assembled_for_h100(ptx)[0] > 8
    arithmetic = re.findall(r"\b(?:add|sub|mul|fma|mad|div|rcp|r?sqrt)\.[\w.]*f\d\d", ptx.decode())
    # Without .rn, the assembler would be free to fuse or to approximate.
    assert arithmetic
    assert all(re.fullmatch(r"\w+\.rn\.f\d\d", instruction) for instruction in arithmetic)
    if name.endswith("-v5") and name not in SPATIAL:
        # The physics has folded into registers, in the precision asked for.
        in_reset, in_tolerance = 3 * 18, 12  # which are in float64
        doubles = sum("f64" in instruction for instruction in arithmetic)
        assert doubles <= in_reset + in_tolerance < len(arithmetic) / 5
        assert stack_in(ptx) <= 72


@pytest.mark.parametrize("hidden", [(64, 64), (130, 45, 70)])
def test_a_warp_for_each_episode_agrees_with_the_host(gpu, hidden):
    env, spec, population, normalizer = setting(EnvSpec("Pendulum-v1", max_steps=10), hidden, members=7)
    population, rollouts = dataclasses.replace(population, sigma=0.1), GpuRollouts(env, spec, gpu, "float32")
    assert rollouts.plan.width == 1
    expected = CompiledRollouts(env, spec, 1, "float32").play(population, Seeds(0, 3), normalizer)
    for ours, theirs in column_pairs(rollouts.play(population, Seeds(0, 3), normalizer).to("cpu"), expected):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)  # the last layer sums in another order


def test_a_warp_keeps_a_small_network_in_its_registers():
    env, spec, *_ = setting(EnvSpec("Pendulum-v1"), (64, 64))
    registers, stack = assembled_for_h100(ptx_of(env, spec, "float32"))
    assert (registers > spec.network.size / 32, stack) == (True, 0)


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


def watch_launches(rollouts, on_launch):
    """`on_launch` gets the number of threads, and the most steps that each may take."""
    rollouts.start()
    kernel = rollouts._kernel

    def launch(threads, per_member, max_steps, steps, *arrays):
        on_launch(threads, min(steps, max_steps))
        kernel(threads, per_member, max_steps, steps, *arrays)

    rollouts._kernel = launch


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Acrobot-v1", "Hopper-v5"])
def test_launches_have_bounded_work_and_together_give_the_same_bits(gpu, env_id, monkeypatch):
    env, spec, dtype, population, normalizer = case(env_id, members=6)
    simd = CompiledRollouts(env, spec, 1, dtype)
    expected, step_work = simd.play(population, Seeds(0, 1), normalizer), spec.network.size + simd.plan.task.cost
    monkeypatch.setattr(gpu_rollouts, "_LAUNCH_WORK", 36 * step_work)
    monkeypatch.setattr(gpu_rollouts, "_THREAD_WORK", 12 * step_work)
    monkeypatch.setattr(gpu_rollouts, "_MOST_THREADS", 4)
    rollouts, launches = GpuRollouts(env, spec, gpu, dtype), []
    watch_launches(rollouts, lambda *size: launches.append(size))
    assert_same_bits(rollouts.play(population.to(gpu), Seeds(0, 1), normalizer), expected)
    longest = expected.lengths[:4].max(), expected.lengths[4:].max()
    assert launches == [(4, 9)] * -(-longest[0] // 9) + [(2, 12)] * -(-longest[1] // 12)


@pytest.mark.parametrize(("limit", "value"), [("_THREAD_WORK", 10_000), ("_MOST_THREADS", 2)])
def test_no_launch_is_queued_behind_another_so_a_signal_waits_for_one(gpu, transfers, limit, value, monkeypatch):
    monkeypatch.setattr(gpu_rollouts, limit, value)
    env, spec, dtype, population, normalizer = case("Pendulum-v1", members=6)
    rollouts, waits = GpuRollouts(env, spec, gpu, dtype), []
    watch_launches(rollouts, lambda *_: waits.append(transfers["down"]))
    rollouts.play(population.to(gpu), Seeds(0, 1), normalizer)
    assert waits == [0, 1, 2]


@pytest.mark.parametrize(
    ("max_steps", "members", "is_one"), [(1000, 16384, True), (10**7, 2, False), (1000, 10**6, False)]
)
def test_an_ordinary_generation_is_one_launch_and_a_long_one_is_not(gpu, max_steps, members, is_one):
    _, spec, dtype, _, normalizer = case("Hopper-v5")
    rollouts, launches = GpuRollouts(EnvSpec("Hopper-v5", max_steps=max_steps).make(), spec, gpu, dtype), []

    def end_all(threads, _per_member, _max_steps, steps, *arrays):
        launches.append((threads, min(steps, max_steps)))
        arrays[-1].fill_(1)

    rollouts._kernel = end_all
    rollouts._starts = SimpleNamespace(are_states=True, draw=lambda _, offsets: offsets[:, None].double())  # quicker
    rollouts.play(DensePopulation(torch.zeros(1, spec.network.size)), Seeds(0, members), normalizer)
    assert (launches == [(members, max_steps)]) == is_one


@pytest.mark.parametrize("env_id", ["Pendulum-v1", *SPATIAL])
def test_the_estimate_of_a_threads_stack_is_the_compilers(gpu, env_id, monkeypatch):
    one_thread = SimpleNamespace(multi_processor_count=1, max_threads_per_multi_processor=1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: one_thread)
    env, spec, dtype, *_ = case(env_id)
    if env_id not in SPATIAL:
        spec = dataclasses.replace(spec, network=mlp(3, (2048, 2048), 1, layer_norm=True))
    stack = stack_in(ptx_of(env, spec, dtype))
    assert stack <= GpuRollouts(env, spec, gpu, dtype).gpu_memory_needed(1)[1] < 1.4 * stack


@pytest.mark.parametrize("size", [1, 16, 17, 32, 33, 83])
def test_noise_is_the_hosts(gpu, size):
    sampler = GaussianNoise(2**61 + 5)
    assert np.array_equal(sampler.directions(3, 8, size, gpu).cpu(), sampler.directions(3, 8, size))


def test_table_noise_is_the_hosts(gpu, monkeypatch):
    monkeypatch.setattr(noise, "TABLE_OFFSETS", 512)  # the pretended GPU makes a call for each pair
    sampler = TableNoise(1, 2)
    assert np.array_equal(sampler.directions(3, 8, 9, gpu).cpu(), sampler.directions(3, 8, 9))


def test_a_kernel_refuses_what_it_would_misread(gpu):
    kernel, rows = load_gpu_kernel(gpu, noise_thread_kernel), torch.arange(2, device=gpu)
    for out in (torch.empty(2, 2), torch.empty(2, 2, device=gpu).double(), torch.empty(2, 2, device=gpu).T):
        with pytest.raises(TypeError, match="contiguous tensor"):
            kernel(4, rows, rows, 2, 1, out)
