"""Compiled tasks as Gymnasium vector environments."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from vector_cases import assert_same_as_sync

from benchmarks.peers.sb3_ppo import real_mean, trained_ppo


@pytest.mark.parametrize("mode", AutoresetMode)
def test_cartpole_is_as_a_sync_vector_in_each_mode(mode):
    assert assert_same_as_sync("CartPole-v1", mode, 120, max_episode_steps=25) > 40


@pytest.mark.parametrize("env_id", ["Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"])
def test_the_other_classic_tasks_are_too(env_id):
    assert assert_same_as_sync(env_id, AutoresetMode.NEXT_STEP, 30, max_episode_steps=8) == 33


def test_gymnasiums_vector_wrappers_give_the_same():
    def wrapped(mode):
        envs = wrappers.RecordEpisodeStatistics(gym.make_vec("evorun.tasks:evorun/CartPole-v1", 5, mode))
        envs = wrappers.DictInfoToList(wrappers.NormalizeReward(wrappers.NormalizeObservation(envs)))
        envs.reset(seed=1)
        steps = [envs.step(actions) for actions in np.random.default_rng(0).integers(2, size=(60, 5))]
        episodes = [info["episode"]["r"] for *_, infos in steps for info in infos if "episode" in info]
        return np.concatenate([episodes, *(part for step in steps for part in step[:4])], axis=None)

    np.testing.assert_allclose(wrapped("vector_entry_point"), wrapped("sync"), atol=2e-3)


def test_misuse_is_named():
    envs = gym.make_vec("evorun.tasks:evorun/CartPole-v1", 3, max_episode_steps=-1, render_mode=None)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0, 0])
    envs.reset()
    assert not envs.step([0, 0, 0])[3].any()
    for wrong, words in (([0, 1], "shape"), ([0, 1, 2], "Discrete"), ([0, 1, 0.5], "Discrete")):
        with pytest.raises(ValueError, match=words):
            envs.step(wrong)
    with pytest.raises(ValueError, match="no reset option low"):
        envs.reset(options={"low": 0})


def test_stable_baselines_ppo_learns_on_it_for_the_real_environment():
    model = trained_ppo(
        "CartPole-v1", steps=50_000, num_envs=64, n_steps=32, batch_size=512, learning_rate=3e-3, n_epochs=6
    )
    assert real_mean(model, "CartPole-v1", 5) > 200  # chance gives 22
