"""`policy.reads`, and the shorter episodes of `rollout.max_steps`."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import SMALL, evorun, real_and_compiled_returns, refused, rows

from evorun import load_policy
from evorun.config.compose import compose
from evorun.environments.making import EnvSpec
from evorun.policies.building import policy_spec

BLIND = f"train {SMALL} policy.reads=[2,0] env.max_steps=20 stop.generations=3"


def test_what_is_not_read_changes_no_action_in_python_in_an_export_or_in_the_kernel():
    evorun(f"{BLIND} --out run")
    evorun("export run --checkpoint last --out policy.pt2")
    policy, exported = load_policy("run", "last"), torch.export.load("policy.pt2").module()
    seen, other_unread, other_read = observations = np.float32([[0.3, 0.5, 1], [0.3, -0.9, 1], [0.3, 0.5, -1]])
    assert policy.act(seen) == policy.act(other_unread) != policy.act(other_read)
    np.testing.assert_allclose(exported(torch.tensor(observations)), list(map(policy.act, observations)), atol=1e-6)
    real, compiled = real_and_compiled_returns("run")
    assert compiled == pytest.approx(real, rel=1e-5)
    assert "add policy.reads=[0,2]" in refused(f"train {SMALL} init_from=run")


def test_names_follow_the_environments_own_parts():
    def reads(*settings, **keywords):
        return policy_spec(compose(["env=humanoid", *settings]), EnvSpec("Humanoid-v5", keywords).make()).reads

    assert reads() == tuple(range(45))
    assert reads(exclude_current_positions_from_observation=False) == tuple(range(47))
    assert reads("policy.reads=[qfrc_actuator,0]", include_cvel_in_observation=False) == (0, *range(175, 192))
    assert reads("policy.reads=null") is None


def test_a_wrapper_ends_the_presets_choice():
    wrapper = f"env.wrappers=[{gym.wrappers.TimeAwareObservation.__module__}.TimeAwareObservation]"
    assert compose(["env=ant", wrapper]).policy.reads is None


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("policy.reads=[4]", "0 to 3"),
        ("policy.reads=[]", "policy.reads"),
        ("policy.reads=[-1]", "policy.reads"),
        ("env=ant policy.reads=[speed]", "qpos, qvel, cfrc_ext"),
        ("env=humanoid policy.reads=[ten_length]", "leaves out"),
        ("env=tic_tac_toe policy.reads=[0]", "whole position"),
    ],
)
def test_what_cannot_be_read_is_refused(settings, words):
    assert words in refused(f"train {settings}")


@pytest.mark.parametrize("backend", ["compiled", "gymnasium"])
def test_only_training_episodes_are_cut_short(backend):
    for name, limit in (("short", 5), ("whole", 999)):
        evorun(f"{BLIND} backend={backend} workers=1 rollout.max_steps={limit} optimizer.lr=0 --out {name}")
    short, whole = rows("short")[0], rows("whole")[0]
    assert (short["env_steps"], whole["env_steps"]) == (64 * 5, 64 * 20)
    assert short["eval_return"] == whole["eval_return"]
