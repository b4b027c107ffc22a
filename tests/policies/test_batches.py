"""`policy.act` on what a vector environment gives."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector.utils import iterate
from helpers import ROOT
from rollout_cases import setting

from evorun.environments.making import EnvSpec
from evorun.networks.kinds import LSTM, network_of
from evorun.policies.masks import info_of
from evorun.policies.policy import Policy
from evorun.support.errors import UsageError


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "env_id", ["Pendulum-v1", "CartPole-v1", "Taxi-v4", "toy_envs:Nested-v0", "vector_envs:NextStep-v0"]
)
@pytest.mark.parametrize("is_recurrent", [False, True])
def test_a_batch_acts_as_one_policy_for_each_row(env_id, is_recurrent, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/data")
    env_spec, count = EnvSpec(env_id, max_steps=4), 3
    _, spec, _, normalizer = setting(env_spec)
    network = (
        network_of(LSTM, {"units": 3}, (spec.network.inputs,), spec.network.outputs) if is_recurrent else spec.network
    )
    spec, parameters = dataclasses.replace(spec, network=network), np.random.default_rng(0).normal(0, 0.3, network.size)
    batched, *singles = (Policy(spec, np.float32(parameters), normalizer) for _ in range(count + 1))
    envs = gym.vector.SyncVectorEnv([env_spec.make] * count, autoreset_mode="SameStep")
    observations, infos = envs.reset(seed=0)
    for _ in range(9):
        actions = batched.act(observations, infos)
        assert envs.action_space.contains(actions)
        each = zip(
            singles, iterate(envs.observation_space, observations), iterate(envs.action_space, actions), strict=True
        )
        for row, (single, observation, action) in enumerate(each):
            expected = single.act(observation, info_of(infos, row))
            assert gym.spaces.flatten(spec.action_space, action) == pytest.approx(
                gym.spaces.flatten(spec.action_space, expected), abs=1e-4
            )
        observations, _, terminated, truncated, infos = envs.step(actions)
        batched.reset(terminated | truncated)
        for row in np.flatnonzero(terminated | truncated):
            singles[row].reset()
    if is_recurrent and env_id == "Pendulum-v1":
        with pytest.raises(UsageError, match="reset"):
            batched.act(observations[:2])
