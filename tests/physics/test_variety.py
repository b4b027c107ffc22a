"""Varied robots, vector environments and users' own tasks on a model, against MuJoCo."""

import re
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from helpers import ROOT, evorun, refused, summary
from vector_cases import assert_same_as_sync

from evorun.environments.making import EnvSpec
from evorun.environments.variation import Variation
from evorun.physics.scales import SCALES
from evorun.rollouts.starts import Starts
from evorun.tasks.catalog import compiled_task
from evorun.tasks.stepwise import Stepwise

EVERY_SCALE = tuple((name, 0.5, 1.8) for name in SCALES)


@pytest.fixture(autouse=True)
def _examples(tmp_path, monkeypatch):
    for name in ("quadruped.xml", "turning_quadruped.py"):
        shutil.copy(ROOT / "docs/examples" / name, ".")
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize(
    ("env_id", "keywords"),
    [
        ("Hopper-v5", ["forward_reward_weight", "ctrl_cost_weight", "healthy_reward"]),
        ("Humanoid-v5", ["contact_cost_weight", "healthy_reward"]),
        ("turning_quadruped:TurningQuadruped-v0", []),
    ],
)
def test_varied_episodes_are_mujocos(env_id, keywords):
    variation = Variation((*EVERY_SCALE, *((name, 0.0, 1e-3) for name in keywords)))
    env = EnvSpec(env_id, variation=variation).make()
    task = compiled_task(env, variation.names)
    ours, actions = Stepwise(task, "float64", 6), np.random.default_rng(0).uniform(-0.4, 0.4, (20, 6, task.action_size))
    ours.states, actual, expected = Starts(task, variation, env).draw(3, np.arange(6)), [], []
    for ours.actions[:] in actions:
        ours.advance()
        actual.append(np.hstack([ours.results[:, :1], ours.observations]))
    for episode in range(6):
        env.reset(seed=3 + episode)
        env.unwrapped.model.opt.solver, env.unwrapped.model.opt.tolerance = 2, 0  # Newton's, to the end
        expected.append([np.hstack(env.step(action)[1::-1]) for action in actions[:, episode]])
    np.testing.assert_allclose(np.swapaxes(actual, 0, 1), expected, 1e-5, 1e-5)


def test_the_scales_mean_what_a_model_file_would():
    """Without contacts or limits, which keep the original model's softness."""
    text = (Path(gym.__file__).parent / "envs/mujoco/assets/hopper.xml").read_text()
    text = text.replace("<compiler ", '<compiler settotalmass="30" ').replace('gear="200.0"', 'gear="100"')
    Path("other.xml").write_text(text.replace("<option ", '<option gravity="0 0 -4.905" '))
    other = gym.make("Hopper-v5", xml_file="./other.xml")
    mass = 30 / gym.make("Hopper-v5").unwrapped.model.body_mass.sum()
    ranges = (("gravity_scale", 0.5, 0.5), ("mass_scale", mass, mass), ("motor_scale", 0.5, 0.5))
    observations = []
    for env in (other, EnvSpec("Hopper-v5", variation=Variation(ranges)).make()):
        env.reset(seed=0)
        env.unwrapped.set_state(np.array([0, 3, 0, -0.5, -0.5, 0]), np.ones(6))
        observations.append(env.step(np.float32([0.3, -0.2, 0.1]))[0])
    np.testing.assert_allclose(*observations, 1e-9)


@pytest.mark.parametrize("env_id", ["Hopper-v5", "HalfCheetah-v5", "Ant-v5"])
def test_a_vector_of_robots_is_as_a_sync_vector(env_id):
    assert assert_same_as_sync(env_id, AutoresetMode.NEXT_STEP, 40, 1e-3, "float64", max_episode_steps=15) >= 22


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_turning_quadruped_learns_compiled():
    check_env(gym.make("turning_quadruped:TurningQuadruped-v0").unwrapped, skip_render_check=True)
    settings = "policy.hidden=[] strategy.sigma=0.05 tuning.step_size=0.01 stop.steps=1.5e6 eval.score_episodes=8"
    evorun(f"train env=gym env.id=turning_quadruped:TurningQuadruped-v0 {settings} --out run")
    assert summary("run")["backend"] == "compiled"
    assert summary("run")["score"] > 400  # standing still gives 250


def test_a_second_call_of_the_physics_is_refused():
    file = Path("turning_quadruped.py")
    file.write_text(re.sub(r"( +now = .*\n)", r"\1\1", file.read_text()))
    assert "raise frame_skip" in refused("train env=gym env.id=turning_quadruped:TurningQuadruped-v0")
