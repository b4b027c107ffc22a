import dataclasses

import numpy as np
import pytest
import torch
from helpers import SMALL, evorun, outcome, real_and_compiled_returns, refused
from rollout_cases import setting

from evorun import load_policy
from evorun.config.compose import compose
from evorun.environments.making import EnvSpec
from evorun.policies.normalizer import Normalizer
from evorun.policies.whitening import Whitening
from evorun.rollouts.actors import EvaluatingActor
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.interface import Seeds
from evorun.rollouts.serial import SerialRollouts

WHITENED = f"train {SMALL} policy.whiten=true env.max_steps=20"


def fitted(samples):
    size = samples.shape[1]
    return Whitening.empty(size).blended((samples.T @ samples / len(samples))[np.tril_indices(size)], 1.0)


@pytest.mark.parametrize("seed", range(5))
def test_it_undoes_numpys_correlation_but_for_the_ridge(seed):
    generator = np.random.default_rng(seed)
    samples = generator.normal(size=(500, 4)) @ generator.normal(size=(4, 7))
    mixing = fitted(samples - samples.mean(axis=0)).mixing
    np.testing.assert_allclose(mixing, mixing.T, atol=1e-6)
    np.testing.assert_allclose(mixing @ (np.corrcoef(samples.T) + 0.1 * np.eye(7)) @ mixing, 1.1 * np.eye(7), atol=1e-5)


def test_an_input_that_never_varies_is_left_alone():
    mixing = fitted(np.outer([1, -2, 1], [1, 0, 3])).mixing
    np.testing.assert_allclose(mixing[1], [0, 1, 0], atol=1e-6)
    assert mixing[0, 2] < -1


def test_both_back_ends_act_alike_and_learn_the_same_matrix():
    env_spec = EnvSpec("Pendulum-v1", max_steps=20)
    env, spec, population, plain = setting(env_spec, (32,))
    spec, before = dataclasses.replace(spec, whiten=True), fitted(np.random.default_rng(0).random((9, 3)))
    normalizer, seeds = dataclasses.replace(plain, whitening=before), Seeds(5, 3)
    ours = CompiledRollouts(env, spec, 2, "float32", real_starts=True).play(population, seeds, normalizer)
    real = SerialRollouts(env_spec, spec).play(population, seeds, normalizer)
    np.testing.assert_allclose(ours.returns, real.returns, rtol=1e-3)
    in_numpy = SerialRollouts(env_spec, spec, EvaluatingActor)
    np.testing.assert_allclose(in_numpy.play(population, seeds, normalizer).returns, real.returns, rtol=1e-3)
    assert abs(in_numpy.play(population, seeds, plain).returns - real.returns).max() > 1
    first, second = (
        normalizer.merged(played.lengths, played.observation_sums, np.ones(36, bool)).mixing for played in (ours, real)
    )
    np.testing.assert_allclose(first, second, atol=1e-4)
    assert abs(first - before.mixing).max() > 0.1


def test_episodes_that_blew_up_teach_it_nothing():
    normalizer = Normalizer.empty(2, whiten=True).merged(np.array([4]), np.ones((1, 7)), np.array([False]))
    assert np.array_equal(normalizer.mixing, np.eye(2))


@pytest.mark.parametrize("backend", ["compiled", "gymnasium"])
def test_a_run_resumes_exactly_with_other_workers(backend):
    evorun(f"{WHITENED} backend={backend} workers=1 stop.generations=4 --out whole")
    evorun(f"{WHITENED} backend={backend} workers=2 stop.generations=2 --out halves")
    evorun("resume halves stop.generations=4")
    assert outcome("halves") == outcome("whole")


def test_a_saved_policy_and_its_export_keep_the_matrix():
    evorun(f"{WHITENED} stop.generations=3 --out run")
    evorun("export run --checkpoint last --out policy.pt2")
    policy, exported = load_policy("run", "last"), torch.export.load("policy.pt2").module()
    assert abs(policy.normalizer.mixing - np.eye(3)).max() > 0.01
    observations = np.float32([[0.3, 0.5, 1], [0.3, np.nan, -1], [np.inf, 0.5, -np.inf]])
    np.testing.assert_allclose(exported(torch.tensor(observations)), list(map(policy.act, observations)), atol=1e-6)
    real, compiled = real_and_compiled_returns("run")
    assert compiled == pytest.approx(real, rel=1e-5)
    assert "add policy.whiten=true" in refused(f"train {SMALL} init_from=run")


@pytest.mark.parametrize(
    ("settings", "whitens"),
    [
        ("policy.reads=[qpos]", True),
        ("policy.reads=null", False),
        ("policy.reads=null policy.whiten=true", True),
        ("policy.normalize=false", False),
        ("policy=conv", False),
        ("env.wrappers=[gymnasium.wrappers.TimeAwareObservation]", False),
    ],
)
def test_a_presets_whitening_gives_way(settings, whitens):
    assert compose(["env=humanoid", *settings.split()]).policy.whiten == whitens


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("policy.whiten=true policy.normalize=false", "needs policy.normalize=true"),
        ("env=humanoid policy.reads=[cinert]", "at most 128 inputs, and this policy has 130"),
    ],
)
def test_what_cannot_be_whitened_is_refused(settings, words):
    assert words in refused(f"train {settings}")
