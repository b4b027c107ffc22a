import contextlib
from functools import partial

import numpy as np
import pytest
from helpers import ROOT
from rollout_cases import column_pairs, setting

from evorun.compute.workers import WorkerPool
from evorun.config.imports import locate_modules
from evorun.environments.making import DEFAULT_STEP_CAP, EnvSpec
from evorun.populations import DensePopulation, MirroredPopulation
from evorun.rollouts import compiled
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.episode_kernel import episode_kernel
from evorun.rollouts.interface import Seeds
from evorun.rollouts.pooled import PooledRollouts
from evorun.rollouts.serial import SerialRollouts
from evorun.rollouts.starts import Starts


def assert_same_bits(first, second):
    for ours, theirs in column_pairs(first, second):
        np.testing.assert_array_equal(ours, theirs)


def toy(**kwargs):
    locate_modules(["toy_envs"], str(ROOT / "tests/data"))
    return EnvSpec("toy_envs:Toy-v0", kwargs)


@pytest.mark.parametrize(
    ("env_id", "hidden"),
    [("CartPole-v1", (16,)), ("Pendulum-v1", (16,)), ("Pendulum-v1", (64, 64)), ("Acrobot-v1", (16,))],
)
def test_compiled_episodes_equal_real_ones(env_id, hidden):
    env_spec = EnvSpec(env_id, max_steps=25)
    env, spec, population, normalizer = setting(env_spec, hidden)
    ours = CompiledRollouts(env, spec, 2, "float32", real_starts=True).play(population, Seeds(5, 3), normalizer)
    real = SerialRollouts(env_spec, spec).play(population, Seeds(5, 3), normalizer)
    assert np.array_equal(ours.lengths, real.lengths)
    np.testing.assert_allclose(ours.returns, real.returns, rtol=1e-3)
    np.testing.assert_allclose(ours.observation_sums, real.observation_sums, rtol=1e-2, atol=1e-2)


def test_threads_blocks_and_neighbours_change_no_bit(monkeypatch):
    env, spec, population, normalizer = setting(EnvSpec("CartPole-v1"), members=300)
    expected = CompiledRollouts(env, spec, 1, "float32").play(population, Seeds(5, 2), normalizer)
    assert len(set(expected.lengths)) > 20
    monkeypatch.setattr(compiled, "_BLOCK_FLOATS", 1)
    monkeypatch.setattr(compiled, "_WORK_WORTH_A_THREAD", 1)
    rollouts = CompiledRollouts(env, spec, 3, "float32")
    assert_same_bits(rollouts.play(population, Seeds(5, 2), normalizer), expected)
    alone = rollouts.play(population.part(7, 8), Seeds(5, 2), normalizer)
    assert_same_bits(alone, expected.mapped(lambda column: column[14:16]))
    many = rollouts.play(population.part(0, 2), Seeds(5, 300), normalizer)
    monkeypatch.setattr(compiled, "_BLOCK_WORK", 1)
    assert_same_bits(rollouts.play(population.part(0, 2), Seeds(5, 300), normalizer), many)


def test_the_kernel_source_also_runs_as_plain_python():
    env, spec, population, normalizer = setting(EnvSpec("CartPole-v1", max_steps=30), hidden=(), members=6)
    rollouts = CompiledRollouts(env, spec, 1, "float32")
    expected = rollouts.play(population, Seeds(0, 1), normalizer)
    plan = rollouts.plan._replace(width=1)
    starts, records = Starts(plan.task).draw(0, np.arange(6) // 2), np.empty((6, plan.record_size))
    _, places, size, _ = plan.network.on_lanes(1)
    inputs = (starts.ravel(), population.rows().ravel(), normalizer.shift, normalizer.scale, places)
    episode_kernel(plan)(
        np.zeros(6, np.int64), 6, 1, 30, 1, False, *inputs, np.zeros(size, np.float32), None, records.ravel()
    )
    assert np.array_equal(records[:, 0], expected.returns)


def test_a_mirrored_pair_shares_its_episodes_and_others_do_not():
    env, spec, population, normalizer = setting(EnvSpec("Pendulum-v1", max_steps=5), members=4)
    twins = MirroredPopulation(population.centre, 0.0, population.noise, range(4))
    for rollouts in (
        CompiledRollouts(env, spec, 1, "float32"),
        SerialRollouts(EnvSpec("Pendulum-v1", max_steps=5), spec),
    ):
        returns = rollouts.play(twins, Seeds(0, 2), normalizer).returns.reshape(2, 2, 2)
        assert np.array_equal(returns[:, 0], returns[:, 1])
        assert len(np.unique(returns)) == 4


@pytest.mark.parametrize("quirk", ["remembers", "global_random"])
def test_workers_play_exactly_the_assigned_episodes_whatever_came_before(quirk):
    _, spec, population, normalizer = setting(toy(quirk=quirk))
    alone, player = DensePopulation(population.rows()[:1]), SerialRollouts(toy(quirk=quirk), spec)
    with contextlib.closing(PooledRollouts(SerialRollouts(toy(quirk=quirk), spec), partial(WorkerPool, 3))) as pool:
        for members, seeds in ((population, Seeds(9, 2)), (alone, Seeds(9, 7))):
            played = pool.play(members, seeds, normalizer)
            assert played.lengths.tolist() == [3] * len(members) * seeds.per_member
            assert_same_bits(played, player.play(members, seeds, normalizer))


def test_a_bipedal_walker_score_does_not_depend_on_earlier_episodes():
    pytest.importorskip("Box2D", reason="it has no wheel for Linux on Arm")
    env_spec = EnvSpec("BipedalWalker-v3", max_steps=60)
    _, spec, population, normalizer = setting(env_spec, members=6)
    together = SerialRollouts(env_spec, spec).play(population, Seeds(0, 1), normalizer).returns
    assert SerialRollouts(env_spec, spec).play(population.part(5, 6), Seeds(0, 1), normalizer).returns == together[5]


def test_an_endless_task_is_capped():
    _, spec, population, normalizer = setting(toy(length=-1), members=1)
    assert SerialRollouts(toy(length=-1), spec).play(population, Seeds(0, 1), normalizer).lengths == DEFAULT_STEP_CAP
