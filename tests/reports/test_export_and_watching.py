from pathlib import Path

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np
import onnxruntime
import pytest
import torch
from helpers import ROOT, SMALL, TOY, evorun, example, refused

from evorun import load_policy
from evorun.environments.making import EnvSpec
from evorun.games.positions import Encoder
from evorun.reports.video import for_filming

BRIEF = "strategy.population=8 strategy.sigma=1 stop.generations=2 eval.every=1 eval.episodes=2 eval.score_episodes=1"


def exported(run, suffix):
    """A function from a list of input arrays to a list of output arrays, which uses only the file."""
    evorun(f"export {run} --checkpoint last --out policy{suffix}")
    assert str(ROOT).encode() not in Path(f"policy{suffix}").read_bytes()
    if suffix == ".pt2":
        module = torch.export.load("policy.pt2").module()
        return lambda inputs: [
            part.numpy() for part in torch.utils._pytree.tree_leaves(module(*map(torch.tensor, inputs)))
        ]
    session = onnxruntime.InferenceSession(Path("policy.onnx").read_bytes())
    return lambda inputs: session.run(None, {i.name: x for i, x in zip(session.get_inputs(), inputs, strict=True)})


@pytest.mark.parametrize("suffix", [".onnx", ".pt2"])
@pytest.mark.parametrize("env", ["cartpole", "pendulum policy.layer_norm=true backend=gymnasium"])
def test_the_file_gives_the_actions_of_load_policy(env, suffix):
    evorun(f"train env={env} {BRIEF} --out run")
    policy, act = load_policy("run", "last"), exported("run", suffix)
    observations = np.random.default_rng(0).normal(size=(200, *policy.spec.observation_space.shape)).astype(np.float32)
    expected = np.array([policy.act(observation) for observation in observations])
    assert len(np.unique(expected)) > 1
    for count in (1, 200):
        np.testing.assert_allclose(act([observations[:count]])[0], expected[:count], atol=1e-4, strict=True)
    if (env, suffix) == ("cartpole", ".onnx"):
        names = {}
        exec(example("docs/results.md"), names)
        assert names["action"] == policy.act(np.zeros(4))


def test_a_recurrent_policy_takes_and_returns_its_state():
    evorun(f"train env=pendulum env.max_steps=20 policy=lstm {BRIEF} workers=1 --out run")
    policy, act, env = load_policy("run", "last"), exported("run", ".onnx"), gym.make("Pendulum-v1")
    observation, state = env.reset(seed=0)[0], np.zeros((1, 16), np.float32)
    for _ in range(20):
        action, state = act([observation[None], state])
        assert action[0] == pytest.approx(policy.act(observation), abs=1e-5)
        observation = env.step(action[0])[0]
    assert state.any()


@pytest.mark.usefixtures("own_envs")
def test_nested_spaces_become_one_tensor_a_part():
    evorun(f"train {TOY} env.id=toy_envs:Nested-v0 {BRIEF} --out run")
    policy, act = load_policy("run", "last"), exported("run", ".onnx")
    policy.spec.observation_space.seed(0)
    for _ in range(20):
        observation = policy.spec.observation_space.sample()
        actual = act([np.float32([part]) for part in (observation["image"], *observation["rest"])])
        first, flags = policy.act(observation)
        for ours, expected in zip(actual, (first["choice"], first["push"], flags), strict=True):
            np.testing.assert_allclose(ours[0], expected, atol=1e-5)


def test_a_games_policy_chooses_among_legal_moves():
    evorun(f"train env=tic_tac_toe strategy=es {BRIEF} --out run")
    player, act = load_policy("run", "last"), exported("run", ".onnx")
    state, encoder = player.game.new_initial_state(), Encoder(player.game)
    while not state.is_terminal():
        (action,) = act([encoder.inputs(state)[None], np.float32([state.legal_actions_mask()])])[0]
        assert action == player.act(state)
        state.apply_action(action)
    assert ".onnx" in refused("export run --out policy.txt")
    assert "no pictures" in refused("eval run --video game.mp4")


def test_a_video_shows_the_episode_without_a_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    evorun(f"train {SMALL} env.max_steps=20 stop.generations=1 --out run")
    evorun("eval run --episodes 1 --video films/é.mp4")
    frames = imageio.mimread("films/é.mp4")
    assert len(frames) == 21
    assert np.abs(frames[0].astype(int) - frames[-1]).max() > 100
    assert ".gif" in refused("eval run --video out.avi")


def test_mujoco_is_filmed_without_a_display_or_says_what_to_install(monkeypatch):
    for name in ("DISPLAY", "MUJOCO_GL"):
        monkeypatch.delenv(name, raising=False)
    small = "env.kwargs={width:64,height:48} env.max_steps=20"
    evorun(f"train env=hopper backend=gymnasium {small} {BRIEF} --out run")
    result = evorun("eval run --episodes 1 --video out.gif", code=None)
    if result.exit_code:
        assert "apt-get install libosmesa6" in result.stderr
        pytest.skip("this machine has neither EGL nor OSMesa")
    frames = imageio.mimread("out.gif")
    assert frames[0].shape[:2] == (48, 64)
    assert frames[0].std() > 5


@pytest.mark.parametrize(("keywords", "follows"), [({}, True), ({"camera_id": -1}, False)])
def test_the_camera_follows_a_robot_unless_the_user_chose_one(keywords, follows):
    spec = EnvSpec("Hopper-v5", keywords)
    env = for_filming(spec, spec.make()).make().unwrapped
    assert (env.mujoco_renderer.camera_id == env.model.camera("track").id) == follows
