"""Environments with users' habits train rightly, or are refused with the cause."""

import json
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from helpers import ROOT, evorun, refused, rows, summary
from hypothesis import given
from hypothesis import strategies as st
from rollout_cases import mlp

from evorun import load_policy
from evorun.config.imports import locate_modules
from evorun.environments.contract import require_observation
from evorun.environments.making import EnvSpec, step_limit
from evorun.environments.seeding import first_seed
from evorun.policies.actions import action_chooser
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.populations import DensePopulation
from evorun.rollouts.interface import Seeds
from evorun.rollouts.serial import SerialRollouts
from evorun.support.errors import UsageError

SMALL = "env=gym policy.hidden=[] strategy.population=8 eval.episodes=4 eval.score_episodes=4 workers=1"
BRIEF = "stop.generations=1 strategy.population=2 eval.episodes=1 eval.score_episodes=1 workers=1"


@pytest.fixture(autouse=True)
def _habit_envs():
    shutil.copy(ROOT / "tests/data/habit_envs.py", ".")
    locate_modules(["habit_envs"], None)


def train(habit, more="stop.generations=2"):
    return f"train {SMALL} env.id=habit_envs:Echo-v0 +env.kwargs.habit={habit} {more}"


def play(env_spec, seeds=Seeds(3, 4), weight=0.3):  # noqa: B008
    with env_spec.make() as env:
        architecture = mlp(spaces.flatdim(env.observation_space), (), spaces.flatdim(env.action_space))
        spec = PolicySpec(env.observation_space, env.action_space, architecture, normalize=True)
    members = DensePopulation(np.full((1, architecture.size), weight, np.float32))
    return SerialRollouts(env_spec, spec).play(members, seeds, Normalizer.empty(architecture.inputs))


def echo(habit):
    return EnvSpec("habit_envs:Echo-v0", {"habit": habit})


@pytest.mark.parametrize(
    ("habit", "words"),
    [
        ("one_number", ["declared as Box(-1.0, 1.0, (2,)", "shape (1,)"]),
        ("three_numbers", ["(2,)", "shape (3,)"]),
        ("as_dict", ["(2,)", "{'x':"]),
        ("no_reset_info", ["(observation, info)", "shape (2,)"]),
        ("four_values", ["terminated, truncated", "4 values"]),
        ("two_rewards", ["one number as reward", "shape (2,)"]),
        ("list_end", ["True or False as terminated", "[False]"]),
        ("no_space", ["observation_space"]),
        ("blind", ["NaN"]),
        ("dazzled", ["infinite"]),
        ("swapped", ["True or False as terminated"]),
    ],
)
def test_what_would_train_on_garbage_is_refused(habit, words):
    message = refused(train(habit))
    assert all(word in message for word in words), message


def test_ordinary_habits_change_no_bit():
    assert "seed" not in evorun(train("as_list", "stop.generations=2 --out run")).stderr.replace("seed 0", "")
    for habit in ("as_list", "as_row", "list_reward", "no_info", "forgets_super"):
        assert np.array_equal(play(echo(habit)).returns, play(echo("")).returns), habit


@pytest.mark.parametrize("habit", ["no_info", "none_at_the_end", "warms_up", "only_one", "old_generator"])
def test_other_ordinary_habits_train(habit):
    evorun(train(habit, "stop.generations=1 --out run"))
    assert np.isfinite(summary("run")["score"])


@pytest.mark.parametrize(
    ("space", "good", "bad"),
    [
        (spaces.Box(0, 1, (3, 4, 5)), np.full((3, 4, 5), 9.0), np.zeros((4, 5, 3))),
        (spaces.Box(0, 1, (1,)), 0.5, None),
        (spaces.Discrete(3, start=1), np.int32(3), 0),
        (spaces.Discrete(3), 1, 1.5),
        (spaces.MultiDiscrete([2, 3]), [1, 2], [2, 1]),
        (spaces.Dict(a=spaces.Box(0, 1, (2,))), {"a": [0, 1], "spare": 1}, {"a": [0]}),
        (spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(2)]), [1, [0, 1]], (1,)),
    ],
)
def test_observations_are_checked_part_by_part(space, good, bad):
    require_observation("step", space, good)
    with pytest.raises(UsageError, match="declared as"):
        require_observation("step", space, bad)


def test_what_goes_wrong_after_the_check_still_stops_the_run():
    assert "has 1 numbers" in evorun(train("one_number_at_last"), code=1).stderr
    assert "generation 1's observations were NaN" in evorun(train("goes_blind"), code=1).stderr


@pytest.mark.parametrize("habit", ["space", "other_space", "torch", "constructor"])
def test_one_seed_gives_one_episode(habit):
    returns = play(echo(habit)).returns
    assert len(set(returns)) == 4
    assert np.array_equal(play(echo(habit), Seeds(5, 2)).returns, returns[2:])


def test_torch_is_seeded_even_where_an_episode_first_imports_it():
    assert "cannot be seeded" not in evorun(train("torch", "stop.generations=1 eval.episodes=1 --out run")).stderr
    line = "eval run --episodes 1 --checkpoint generation-000000.pt --json"
    assert json.loads(evorun(line).stdout)["returns"] == play(echo("torch"), Seeds(1000, 1), 0).returns.tolist()


def test_unseeded_randomness_and_carried_state_are_named():
    assert "observation from reset, perhaps through its generator rng" in evorun(train("own_generator")).stderr
    assert "pick that from the seed" in evorun(train("next_day")).stderr
    assert "env.reuse" in refused(train("next_day", "env.reuse=true"))


def test_seeds_fit_31_bits_and_serve_one_purpose():
    evorun(train("notes_seeds"))
    assert max(map(int, Path("seeds").read_text().split())) < 2**31


@given(st.integers(0, 2**70), st.integers(0, 10**9))
def test_the_seeds_of_eval_validation_score_and_training_are_disjoint(seed, generation):
    firsts = [
        first_seed("gymnasium", seed, *purpose) for purpose in (["validation"], ["score"], ["training", generation])
    ]
    assert np.diff([1000, *firsts, 2**31]).min() >= 10**8


@pytest.mark.parametrize("habit", ["prices_with_gap", "prices_without_end", "prices_and_a_blank"])
def test_the_normalizer_learns_from_the_finite_inputs(habit):
    played = play(echo(habit), Seeds(0, 200))
    normalizer = Normalizer.empty(2).merged(played.lengths, played.observation_sums, np.ones(200, bool))
    seen = 1 if habit == "prices_and_a_blank" else 2
    assert normalizer.mean == pytest.approx([500, 500 * (seen - 1)], abs=6)
    assert np.sqrt(normalizer.variance[:seen]) == pytest.approx(100 / 3**0.5, rel=0.05)


def test_a_nan_input_counts_as_its_mean_wherever_the_policy_runs():
    result = evorun(train("prices_with_gap", "strategy.population=32 stop.generations=30 --out run"))
    assert summary("run")["score"] > -0.6  # doing nothing gives -2.5, and so does an empty normalizer
    assert [row["non_finite_inputs"] for row in rows("run")] == [32] * 30
    assert "In all, 960 of the policy's inputs were NaN" in result.stderr
    policy = load_policy("run")
    assert policy.act([520, np.inf]) == policy.act([520, 1e9])
    with_gap, with_mean = np.float32([520, np.nan]), np.float32([520, policy.normalizer.mean[1]])
    assert policy.act(with_gap) == policy.act(with_mean) == pytest.approx(0.2, abs=0.1)
    evorun("export run --out policy.pt2")
    exported = torch.export.load("policy.pt2").module()(torch.tensor(np.array([with_gap, with_mean])))
    assert exported.numpy() == pytest.approx(policy.act(with_mean).item(), abs=1e-5)


@pytest.mark.parametrize("wrapper", ["NormalizeObservation", "NormalizeReward"])
def test_wrappers_with_running_statistics_are_refused(wrapper):
    assert "policy.normalize" in refused(train("plain", f"env.wrappers=[gymnasium.wrappers.{wrapper}]"))


@pytest.mark.parametrize(
    "wrapper", ["{_target_:gymnasium.wrappers.TimeLimit,max_episode_steps:2000}", "habit_envs.heavier"]
)
def test_no_wrapper_is_compiled_away(wrapper):
    assert "wrapper" in refused(f"train env.wrappers=[{wrapper}] backend=compiled")
    evorun(f"train env.wrappers=[{wrapper}] {BRIEF} --out run")
    assert summary("run")["backend"] == "gymnasium"
    assert "wrapper" in refused("eval run --backend compiled")


def test_max_steps_counts_the_policys_steps_and_wrappers_still_see_the_limit():
    wrappers = [{"_target_": "habit_envs.Twice"}, {"_target_": "gymnasium.wrappers.TimeAwareObservation"}]
    env = EnvSpec("Pendulum-v1", max_steps=150, wrappers=wrappers).make()
    for _ in range(2):
        env.reset(seed=0)
        assert [env.step([0.0])[3] for _ in range(150)] == [False] * 149 + [True]
    assert env.observation_space.high[-1] == 150
    assert play(EnvSpec("habit_envs:Skipping-v0", {"habit": "warms_up"}, max_steps=7)).lengths.tolist() == [7] * 4


def test_ataris_own_limit_holds():
    with EnvSpec("ale_py:ALE/Pong-v5").make() as env:
        assert step_limit(env) == env.unwrapped.ale.getInt("max_num_frames_per_episode") > 10_000


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("task", ["Hopper", "Walker2d", "Humanoid"])
def test_older_tasks_survival_bonus_is_the_rest_of_their_reward(task):
    with_bonus, without = (play(EnvSpec(f"{task}-v4", {"healthy_reward": bonus}, 5)) for bonus in (2.0, 0.0))
    assert with_bonus.survival_bonuses == pytest.approx(with_bonus.returns - without.returns)
    assert with_bonus.survival_bonuses.all()


def test_a_survival_weight_needs_a_bonus():
    assert "no survival bonus" in refused(train("plain", "rollout.survival_weight=0"))
    evorun(train("alive_bonus", "rollout.survival_weight=0 stop.generations=1"))


def test_a_class_needs_no_registration_and_a_missing_id_says_how_to_name_one(monkeypatch):
    evorun(f"train {SMALL} env.id=habit_envs:Unregistered stop.generations=1 --out run")
    assert json.loads(evorun("eval run --episodes 1 --json").stdout)["lengths"] == [5]
    assert "seed=None, options=None" in refused(f"train {SMALL} env.id=habit_envs:NoSeed")
    assert "module:ID" in refused("train env=gym env.id=Missing-v0")
    assert "old gym" not in refused("train env=gym env.id=Missing-v0")
    Path("old/gym").mkdir(parents=True)
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path("old").absolute())])
    assert "old gym" in refused("train env=gym env.id=Missing-v0")


@pytest.mark.parametrize("choices", [1, 2])
def test_masks_are_obeyed_in_training_load_policy_and_exports(choices):
    evorun(f"train {SMALL} env.id=habit_envs:Masked-v0 +env.kwargs.choices={choices} stop.generations=2 --out run")
    assert summary("run")["score"] == 3 * choices
    evorun("export run --out policy.onnx")
    policy, session = load_policy("run"), onnxruntime.InferenceSession("policy.onnx")
    env = gym.make("habit_envs:Masked-v0", choices=choices, disable_env_checker=True)
    observation, info = env.reset(seed=0)
    for _ in range(5):
        action = policy.act(observation, info)
        inputs = {
            "observation": np.float32([observation]),
            "action_mask": np.float32(info["action_mask"]).reshape(1, -1),
        }
        assert np.array_equal(session.run(None, inputs)[0][0], action)
        observation, *_, info = env.step(action)
    with pytest.raises(UsageError, match=r"act\(observation, info\)"):
        policy.act(observation)


def test_a_mask_that_only_training_meets_reaches_the_export():
    evorun(f"train {SMALL} env.id=habit_envs:MaskedLater stop.generations=1 --out run")
    assert "action_mask [batch, 4]" in evorun("export run --out policy.pt2").stderr


@given(st.lists(st.floats(width=32), min_size=6, max_size=6), st.integers(1, 3), st.integers(1, 7))
def test_any_outputs_choose_what_gymnasium_could_sample(outputs, first, second):
    space = spaces.Dict(a=spaces.MultiDiscrete([2, 3]), b=spaces.Box(-1, 1, (1,)))
    masks = tuple(np.int8([bits >> i & 1 for i in range(size)]) for bits, size in ((first, 2), (second, 3)))
    action = action_chooser(space)(np.float32(outputs), {"a": masks, "b": None})
    assert space.contains(action)
    assert all(mask[choice] for mask, choice in zip(masks, action["a"], strict=True))


@pytest.mark.parametrize("mask", [[0, 1], [0, 1, 2]], ids=["short", "indices"])
def test_a_mask_that_could_mean_something_else_is_refused(mask):
    with pytest.raises(UsageError, match="3 zeros and ones"):
        action_chooser(spaces.Discrete(3))(np.zeros(3, np.float32), mask)


def test_an_elite_acts_the_same_in_the_next_generation():
    evorun(train("fixed", "strategy=ga strategy.population=16 policy.hidden=[4] stop.generations=12 --out run"))
    best = [row["return_max"] for row in rows("run")]
    assert best == sorted(best)
    assert best[-1] > best[0]
    assert load_policy("run").normalizer.mean == pytest.approx([0.5, 1001])


@pytest.mark.parametrize("preset", ["pusher", "lunar_lander", "bipedal_walker"])
def test_the_presets_without_a_kernel_train(preset):
    if preset in ("lunar_lander", "bipedal_walker"):
        pytest.importorskip("Box2D", reason="it has no wheel for Linux on Arm")
    evorun(f"train env={preset} env.max_steps=10 {BRIEF} --out run")
    assert rows("run")[0]["env_steps"] == 20
    assert np.isfinite(summary("run")["score"])
    assert load_policy("run", "last").parameters.any()
