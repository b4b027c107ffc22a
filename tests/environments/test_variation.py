"""`env.vary` and noise. tests/physics has them for MuJoCo."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import SMALL, evorun, outcome, real_and_compiled_returns, refused
from rollout_cases import setting
from scipy import stats

from evorun.environments.making import EnvSpec
from evorun.environments.variation import Variation
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.interface import Seeds
from evorun.rollouts.serial import SerialRollouts
from evorun.tasks.task import Noise

VARIED = Variation((("g", 2.0, 14.0),), Noise(0.1, 0.5))


def test_each_episode_draws_its_keyword_from_its_seed():
    env, drawn = EnvSpec("Pendulum-v1", variation=VARIED).make(), []
    for seed in [*range(300), 0]:
        env.reset(seed=seed)
        drawn.append(env.unwrapped.g)
    assert drawn.pop() == drawn[0]
    assert stats.kstest(drawn, "uniform", (2, 12)).pvalue > 0.01
    with_another = Variation((("a", 0, 1), *VARIED.ranges)).draw(np.arange(300))
    assert with_another[:, 1].tolist() == drawn


def test_noise_has_its_deviations_and_leaves_the_state_alone():
    env, errors = EnvSpec("Pendulum-v1", max_steps=2000, variation=VARIED).make(), []
    env.reset(seed=0)
    for _ in range(2000):
        observation = env.step(np.zeros(1, np.float32))[0]
        errors.append([*(observation - env.unwrapped._get_obs()) / 0.1, env.unwrapped.last_u / 0.5])
    assert min(stats.kstest(column, "norm").pvalue for column in np.transpose(errors)) > 0.005
    assert abs(np.corrcoef(np.transpose(errors)) - np.eye(4)).max() < 0.07


def test_one_seed_gives_one_episode_on_both_back_ends():
    env_spec = EnvSpec("Pendulum-v1", max_steps=25, variation=VARIED)
    env, spec, population, normalizer = setting(env_spec)
    arguments = population, Seeds(5, 3), normalizer
    ours, real = (
        CompiledRollouts(env, spec, 2, "float32", True).play(*arguments),
        SerialRollouts(env_spec, spec).play(*arguments),
    )
    np.testing.assert_allclose(ours.returns, real.returns, rtol=1e-3)
    np.testing.assert_allclose(ours.observation_sums, real.observation_sums, rtol=1e-2, atol=1e-2)
    assert (
        abs(SerialRollouts(EnvSpec("Pendulum-v1", max_steps=25), spec).play(*arguments).returns - real.returns).min()
        > 0.01
    )


def test_a_varied_run_resumes_and_evaluates():
    varied = "+env.vary.g=[2,14] env.observation_noise=0.1 env.action_noise=0.5"
    train = f"train {SMALL} policy.hidden=[16] env.max_steps=25 {varied}"
    evorun(f"{train} stop.generations=4 --out whole")
    evorun(f"{train} stop.generations=2 workers=1 --out parts")
    evorun("resume parts stop.generations=4")
    assert outcome("parts")[2] == outcome("whole")[2]
    real, compiled = real_and_compiled_returns("whole")
    assert compiled == pytest.approx(real, rel=1e-3)
    assert "cannot change" in refused("resume whole env.vary.g=[2,15]")


class Wide(gym.Env):
    action_space = gym.spaces.Discrete(2)

    def __init__(self, reach=1.0):
        self.observation_space = gym.spaces.Box(-reach, reach)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("env=pendulum +env.vary.g=9", "should be [LOW,HIGH]"),
        ("env=pendulum +env.vary.g=[9,3]", "in that order"),
        ("env=pendulum +env.vary.mass_scale=[1,2]", "unexpected keyword argument 'mass_scale'"),
        ("env=hopper +env.vary.mass_scale=[0,2]", "above 0"),
        ("env=hopper +env.vary.mas_scale=[1,2]", "mas_scale"),
        ("env=hopper +env.vary.frame_skip=[2,6]", "frame_skip"),
        ("env=cartpole +env.vary.sutton_barto_reward=[0,1]", "sutton_barto_reward"),
        ("env=cartpole env.action_noise=0.1", "needs a Box of floats"),
        ("env=pendulum env.action_noise=-1", "env.action_noise"),
        ("env=tic_tac_toe env.observation_noise=0.1", "games"),
        (f"env=gym env.id={__name__}:Wide +env.vary.reach=[1,2]", "changes the spaces"),
    ],
)
def test_what_cannot_vary_is_refused(settings, words):
    assert words in refused(f"train {settings}")
