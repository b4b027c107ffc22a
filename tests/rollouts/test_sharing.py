import contextlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rollout_cases import column_pairs, setting
from test_rollouts import assert_same_bits, toy

from evorun.config.compose import compose
from evorun.environments.making import EnvSpec
from evorun.networks.base import Network
from evorun.policies.building import policy_spec
from evorun.policies.normalizer import Normalizer
from evorun.populations import GaussianNoise, MirroredPopulation
from evorun.rollouts import batched
from evorun.rollouts.batched import BatchedRollouts
from evorun.rollouts.interface import Seeds, blocks
from evorun.rollouts.pooled import shrinking_parts
from evorun.rollouts.serial import SerialRollouts
from evorun.rollouts.starts import Starts
from evorun.support.errors import Unsupported
from evorun.tasks.task import Task


def mirrored(members, size=1):
    return MirroredPopulation(np.zeros(size, np.float32), 0.3, GaussianNoise(0), range(members))


@given(st.integers(1, 12), st.integers(1, 9), st.integers(0, 5), st.integers(1, 20))
def test_blocks_hold_every_episode_once_and_in_order(members, per_member, most_members, most_episodes):
    population, seeds = mirrored(members), Seeds(100, per_member)
    parts = [some.first + some.offsets(part) for part, some in blocks(population, seeds, most_members, most_episodes)]
    assert np.concatenate(parts, axis=None).tolist() == (100 + seeds.offsets(population)).ravel().tolist()
    assert all(part.size <= most_episodes and len(part) <= max(1, most_members) for part in parts)


@given(st.integers(1, 5000), st.integers(1, 1000), st.integers(1, 64))
def test_shares_cover_the_population_and_shrink(count, workers, unit):
    parts = list(shrinking_parts(range(count), workers, unit))
    assert [item for part in parts for item in part] == list(range(count))
    assert list(map(len, parts)) == sorted(map(len, parts), reverse=True)
    assert len(parts) <= max(512, 2 * workers)
    assert len(parts[0]) <= -(-count // workers)


def test_a_start_depends_on_its_whole_seed_and_on_nothing_else():
    starts = Starts(Task(*[None] * 4, 1, None, None, normals=1))
    together = starts.draw(2**32 - 2, np.arange(4))
    assert np.array_equal(together[2:], starts.draw(2**32, np.arange(2)))
    assert len(np.unique([together, starts.draw(2**33 - 2, np.arange(4))])) == 16


def batched_episodes(env_spec, spec, workers, *arguments):
    with contextlib.closing(BatchedRollouts(env_spec, spec, workers, "cpu")) as rollouts:
        return rollouts.play(*arguments)


def assert_close(ours, theirs):
    for column, expected in column_pairs(ours, theirs):
        np.testing.assert_allclose(column, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("make", [lambda: EnvSpec("CartPole-v1", max_steps=40), lambda: toy(quirk="global_random")])
def test_batched_episodes_are_the_usual_ones_with_any_workers(make, monkeypatch):
    monkeypatch.setattr(batched, "SIDE_BY_SIDE", 10)
    _, spec, population, normalizer = setting(make())
    arguments = (population, Seeds(9, 2), normalizer)
    played = batched_episodes(make(), spec, 1, *arguments)
    assert_close(played, SerialRollouts(make(), spec).play(*arguments))
    assert_same_bits(played, batched_episodes(make(), spec, 3, *arguments))


@pytest.mark.parametrize("policy", ["lstm", "conv policy.layers=[[2,1,1]] policy.dense=4 policy.input_scale=1"])
def test_recurrent_and_convolutional_networks_are_batched(policy):
    shape = {"_target_": "gymnasium.wrappers.ReshapeObservation", "shape": (2, 2)}
    env_spec = EnvSpec("CartPole-v1", max_steps=30, wrappers=[shape])
    spec = policy_spec(compose(f"policy={policy}".split()), env_spec.make())
    arguments = (mirrored(6, spec.network.size), Seeds(0, 2), Normalizer.empty(4))
    assert_close(batched_episodes(env_spec, spec, 1, *arguments), SerialRollouts(env_spec, spec).play(*arguments))


class Branching(torch.nn.Linear):
    def __init__(self, input_shape, outputs):
        super().__init__(input_shape[0], outputs)

    def forward(self, inputs):
        return super().forward(inputs if inputs.sum() > 0 else -inputs)


def test_a_network_that_cannot_be_batched_says_so():
    env_spec = EnvSpec("CartPole-v1")
    spec = setting(env_spec)[1]
    network = Network(f"{__name__}.Branching", {}, (4,), 2)
    with pytest.raises(Unsupported, match="vmap"):
        BatchedRollouts(env_spec, type(spec)(spec.observation_space, spec.action_space, network, True), 1, "cpu")
