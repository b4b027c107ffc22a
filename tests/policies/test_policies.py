from dataclasses import astuple
from operator import itemgetter

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from kernel_probes import policy_probe
from rollout_cases import mlp

from evorun.compiler.cache import load_kernel
from evorun.networks.layout import Layout
from evorun.networks.modules import build_module
from evorun.policies.actions import decoder
from evorun.policies.normalizer import Normalizer, made_finite, standardized
from evorun.policies.policy import Policy, PolicySpec
from evorun.policies.spaces import describe, observation_encoder, restore
from evorun.support.errors import UsageError
from evorun.support.nested import map_leaves

LARGEST = np.finfo(np.float32).max
SPACES = [
    spaces.Box(-1, 1, ()),
    spaces.Box(np.float32([[0.1, -3]]), np.float32([[0.3, 7]])),
    spaces.Box(np.array([-np.inf, 2, -np.inf]), np.array([np.inf, np.inf, -5]), dtype=np.float64),
    spaces.Box(-LARGEST, LARGEST, (2,)),
    spaces.Box(0, 255, (2, 2), np.uint8),
    spaces.Box(-np.inf, np.inf, (2,), np.int64),
    spaces.Discrete(4, start=-2),
    spaces.Discrete(3, dtype=np.int8),
    spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[1, -1], [0, 5]]),
    spaces.MultiBinary(3),
    spaces.MultiBinary([2, 2]),
    spaces.Dict([("z", spaces.Discrete(2)), ("a", spaces.Tuple([spaces.Box(0, 1, (2,)), spaces.MultiBinary(1)]))]),
]


@pytest.mark.parametrize("space", SPACES, ids=str)
class TestSpaces:
    @given(data=st.data())
    def test_any_outputs_give_an_action_inside(self, space, data):
        size, decode = spaces.flatdim(space), decoder(space)
        with np.errstate(over="ignore"):
            assert space.contains(decode(data.draw(arrays(np.float32, size))))

    @given(data=st.data())
    def test_a_batch_of_tensors_gives_each_rows_action(self, space, data):
        outputs = data.draw(arrays(np.float32, (2, spaces.flatdim(space))))
        batch = map_leaves(decoder(space, torch)(torch.tensor(outputs)), torch.Tensor, torch.Tensor.numpy)
        for row in range(2):
            with np.errstate(over="ignore"):
                np.testing.assert_equal(map_leaves(batch, np.ndarray, itemgetter(row)), decoder(space)(outputs[row]))

    def test_observations_flatten_as_in_gymnasium(self, space):
        space.seed(0)
        observation = space.sample()
        assert np.array_equal(observation_encoder(space)(observation), np.float32(spaces.flatten(space, observation)))

    def test_the_saved_form_restores_it(self, space):
        restored = restore(describe(space))
        assert restored == space
        assert describe(restored) == describe(space)


@pytest.mark.parametrize(
    "space", [spaces.Discrete(3), spaces.Box(np.float32([-1, 2, -np.inf]), np.float32([1, 7, 4]))], ids=str
)
@pytest.mark.parametrize("normalize", [1, 0, -1], ids=["normalized", "raw", "outputs alone"])
def test_arrays_tensors_and_lanes_agree_from_observations_to_actions(space, normalize):
    values = [0, 0.25, -0.5, 3, -40, 1e30, np.inf, -np.inf, np.nan]
    centred, scale = np.random.default_rng(0).choice(np.float32(values), (800, 3)), np.float32([1, 0.125, 4])

    def actions(xp):
        signals = made_finite(xp.asarray(centred)) if normalize >= 0 else xp.asarray(centred)
        signals = standardized(signals, xp.asarray(scale)) if normalize > 0 else signals
        return np.asarray(decoder(space, xp)(signals)).reshape(800, -1)

    on_lanes = np.empty(actions(np).shape[::-1], np.float32)
    load_kernel(policy_probe, space)(800, normalize, centred.T.copy(), scale, on_lanes)
    assert np.array_equal(actions(np), actions(torch))
    assert np.array_equal(actions(np), on_lanes.T)
    assert len(np.unique(on_lanes)) >= 3


def test_unit_outputs_reach_asymmetric_bounds():
    decode = decoder(spaces.Box(2, 10, (3,)))
    assert decode(np.float32([-1, 0, 1])).tolist() == [2, 6, 10]


@pytest.mark.parametrize("space", [spaces.Text(3), spaces.Tuple([spaces.Sequence(spaces.Discrete(2))])])
def test_other_spaces_are_refused(space):
    with pytest.raises(UsageError, match="does not support"):
        describe(space)


@given(st.lists(st.integers(1, 9), max_size=3), st.sampled_from(["tanh", "relu", "softsign"]), st.booleans())
def test_the_numpy_policy_equals_the_torch_module(hidden, activation, layer_norm):
    architecture = mlp(3, tuple(hidden), 2, activation, layer_norm)
    module, generator = build_module(architecture), torch.Generator().manual_seed(0)
    parameters, inputs = torch.randn(architecture.size, generator=generator), torch.randn(3, generator=generator)
    Layout(module).write(parameters)
    spec = PolicySpec(spaces.Box(-9, 9, (3,)), spaces.Box(-np.inf, np.inf, (2,)), architecture, normalize=True)
    normalizer = Normalizer(5, np.full(3, 0.5), np.full(3, 4.0))
    expected = module((inputs[None] - 0.5) / 2)[0].detach().numpy()
    assert Policy(spec, parameters.numpy(), normalizer).act(inputs.numpy()) == pytest.approx(expected, abs=1e-4)


def merge(normalizer, episodes, usable=None):
    centred = [episode - normalizer.shift for episode in episodes]
    sums = np.array([np.append(part.sum(axis=0), np.square(part).sum(axis=0)) for part in centred])
    usable = np.array(usable or [True] * len(episodes))
    return normalizer.merged(np.array([len(part) for part in centred]), sums, usable)


@given(st.lists(st.lists(st.integers(1, 20), min_size=1, max_size=4), min_size=1, max_size=4))
def test_merged_statistics_equal_numpys(batches):
    generator, normalizer, seen = np.random.default_rng(0), Normalizer.empty(2), []
    for lengths in batches:
        episodes = [generator.normal([100, 0], [1, 1e-3], (length, 2)) for length in lengths]
        normalizer, seen = merge(normalizer, episodes), seen + episodes
    assert normalizer.mean == pytest.approx(np.concatenate(seen).mean(axis=0))
    assert normalizer.variance == pytest.approx(np.concatenate(seen).var(axis=0), abs=1e-10)


def test_constant_non_finite_and_unusable_observations_do_no_harm():
    good = np.array([[0.0, 7.1, 1], [0.0, 7.1, 5]])
    normalizer = merge(Normalizer.empty(3), [good, good * np.nan, good + np.inf, good + 1e9], [True] * 3 + [False])
    assert normalizer.count == 2
    assert normalizer.scale.tolist() == [1, 1, 0.5]
    for before in (normalizer, Normalizer.empty(3)):
        np.testing.assert_equal(astuple(merge(before, [good * np.nan])), astuple(before))
