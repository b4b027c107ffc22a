"""What a run tells of itself: its metrics, why it cannot learn, and how far a slow generation has come."""

import contextlib
import json
import shutil
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import ROOT, SMALL, evorun, outcome, rows, summary
from rollout_cases import setting

from evorun import load_policy
from evorun.cli import display
from evorun.cli.chart import Chart
from evorun.compute.watching import OutOfTime
from evorun.compute.workers import WorkerPool
from evorun.config.compose import compose
from evorun.config.files import Setting
from evorun.config.resuming import with_overrides
from evorun.environments.making import EnvSpec
from evorun.learners.evolution import EvolutionLearner
from evorun.policies.policy import Policy
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.interface import Seeds
from evorun.rollouts.serial import SerialRollouts
from evorun.rollouts.vector import VectorRollouts
from evorun.runs import loop
from evorun.runs.assembly import build_learner

OWN = "train env=gym policy.hidden=[] strategy.population=16 eval.episodes=2 eval.score_episodes=2 workers=1"
CORRIDOR = f"{OWN} env.id=ailing_envs:Corridor-v0"
SIGNS = ("Every member ties", "sit at their bounds", "episodes end sooner", "is fed pixels")
pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")


@pytest.fixture(autouse=True)
def _envs(tmp_path, monkeypatch, own_envs):
    shutil.copy(ROOT / "tests/data/ailing_envs.py", ".")
    monkeypatch.syspath_prepend(tmp_path)


def test_spread_length_and_norms_are_those_of_the_generation():
    config = compose(["env=cartpole", "strategy.population=32", "optimizer=sgd", "optimizer.lr=0.25"])
    with contextlib.closing(build_learner(config, workers=1)) as learner:
        played, play = [], learner._play
        learner._play = lambda *arguments: played.append(play(*arguments)) or played[-1]
        learner.step()
        before = learner.state_dict()["policy"]["parameters"]
        metrics = learner.step().metrics
        moved = torch.dist(learner.state_dict()["policy"]["parameters"], before).item()
    assert metrics["return_std"] == pytest.approx(np.std(played[-1].returns))
    assert metrics["length_mean"] == np.mean(played[-1].lengths)
    assert metrics["update_norm"] == pytest.approx(moved) == pytest.approx(0.25 * metrics["gradient_norm"], rel=1e-4)
    assert "actions_at_bounds" not in metrics


def by_hand(env, policy, seed):
    observation, ended, infos, actions = env.reset(seed=seed)[0], False, [], []
    while not ended:
        actions.append(policy.act(observation))
        observation, _, terminated, truncated, info = env.step(actions[-1])
        infos, ended = [*infos, info], terminated or truncated
    return infos, actions


def test_numbers_in_info_are_means_over_their_steps_and_success_is_the_last_steps():
    env_spec = EnvSpec("ailing_envs:Corridor-v0", {"has_goal": True})
    env, spec, population, normalizer = setting(env_spec, ())
    played = SerialRollouts(env_spec, spec).play(population, Seeds(0, 1), normalizer)
    assert played.measures.keys() == {"steps", "is_success", "third"}
    assert 0 < played.measure_means()["is_success"] < 1
    for member, parameters in enumerate(population):
        infos, actions = by_hand(env, Policy(spec, parameters, normalizer), member // 2)
        assert played.measures["steps"][member] == (len(infos) + 1) / 2
        assert played.measures["is_success"][member] == infos[-1]["is_success"]
        assert played.at_bounds[member] == np.mean(np.abs(actions) == 1)
    assert played.measure_means()["third"] == 5


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_gives_the_same_measures(mode):
    env_spec = EnvSpec(f"ailing_envs:{mode}Corridor-v0", {"has_goal": True})
    _, spec, *arguments = setting(env_spec, ())
    arguments.insert(1, Seeds(0, 1))
    with contextlib.closing(VectorRollouts(env_spec, spec, 100, 64, partial(WorkerPool, 1))) as rollouts:
        ours, single = rollouts.play(*arguments), SerialRollouts(env_spec, spec).play(*arguments)
    np.testing.assert_equal(ours.measures, single.measures)


def test_a_kernel_gives_the_same_measures_and_share_at_bounds():
    Path("slide.py").write_text(
        "from gymnasium.spaces import Box\n"
        "from evorun.tasks import Simulator, register\n"
        "class Slide(Simulator):\n"
        "    action_space = Box(-0.1, 0.3, (2,))\n"
        "    def start(self, random):\n"
        "        return random.uniform(-1, 1, 1)\n"
        "    def advance(self, state, action, random):\n"
        "        x = state[0] + action.sum()\n"
        "        return [x], -abs(x), abs(x) > 2, {'is_success': x > 0, 'place': x}\n"
        "register('Slide-v0', Slide, max_episode_steps=9)\n"
    )
    env, spec, population, normalizer = setting(env_spec := EnvSpec("slide:Slide-v0"), ())
    ours = CompiledRollouts(env, spec, 1, "float32", real_starts=True).play(population, Seeds(0, 3), normalizer)
    real = SerialRollouts(env_spec, spec).play(population, Seeds(0, 3), normalizer)
    assert set(real.measures["is_success"]) == {0, 1}
    assert 0 < real.at_bounds.mean() < 1
    assert ours.at_bounds == pytest.approx(real.at_bounds)
    assert ours.measures == {name: pytest.approx(column, abs=1e-5) for name, column in real.measures.items()}


def signs_in(text):
    return [sign for sign in SIGNS for _ in range(text.count(sign))]


@pytest.mark.parametrize(
    ("line", "sign"),
    [
        (f"{OWN} env.id=toy_envs:Toy-v0 +env.kwargs.quirk=flat strategy=ga", SIGNS[0]),
        (f"train {SMALL} env=mountain_car env.max_steps=20", SIGNS[0]),
        (f"train {SMALL} strategy.sigma=1e-12", SIGNS[0]),  # only within pairs
        (f"train {SMALL} strategy.sigma=100", SIGNS[1]),
        (f"{CORRIDOR} tuning.step_size=0.2 optimizer=adam", SIGNS[2]),
        (f"{OWN} env.id=ailing_envs:Camera-v0 stop.generations=1", SIGNS[3]),
    ],
)
def test_a_run_that_cannot_learn_says_why_once(line, sign):
    assert signs_in(evorun(line, *["stop.generations=12"] * ("stop." not in line)).stderr) == [sign]


@pytest.mark.parametrize(
    "line",
    [
        *(f"train env={name} eval.score_episodes=1" for name in ("acrobot", "mountain_car", "mountain_car_continuous")),
        f"{CORRIDOR} tuning.step_size=0.2 optimizer=adam +env.kwargs.has_goal=true stop.generations=12",
    ],
)
def test_a_run_that_learns_says_nothing(line):
    assert not signs_in(evorun(line).stderr)


def test_nor_does_a_solved_one_that_goes_on():
    evorun("train strategy=ga stop.generations=40 eval.score_episodes=1 --out run")
    assert not signs_in(evorun("resume run stop.generations=50").stderr)


@pytest.mark.parametrize(
    ("episodes", "cut"), [("eval.episodes=90", "Validating"), ("strategy.population=90", "Generation 1")]
)
def test_a_slow_generation_shows_progress_ends_on_time_and_goes_on_exactly(episodes, cut, monkeypatch):
    monkeypatch.setattr(loop, "_GRACE_SECONDS", 0.1)
    monkeypatch.setattr(display, "_LINE_SECONDS", 0.1)
    slow = f"{CORRIDOR} {episodes} env.max_steps=2 +env.kwargs.pause=0.01"
    said = evorun(f"{slow} stop.seconds=0.7 --out run").stderr
    assert f"{cut} was cut short" in said
    assert any(line.startswith(f"{cut}: ") and " of 90 episodes" in line for line in said.splitlines())
    assert [summary("run")[key] for key in ("status", "stopped_by", "generations", "score")] == [
        "finished",
        "seconds",
        0,
        -2,
    ]
    assert not load_policy("run").parameters.any()
    evorun("resume run stop.generations=1 workers=2")
    evorun(f"{slow} stop.generations=1 workers=2 --out whole")
    assert outcome("run") == outcome("whole")


def test_a_generation_whose_validation_is_cut_keeps_its_row_until_that_is_done(monkeypatch):
    validate, calls = EvolutionLearner.validate, []

    def third_is_late(learner):
        if len(calls) == 2:
            time.sleep(0.5)
            raise OutOfTime
        calls.append(learner)
        return validate(learner)

    with monkeypatch.context() as slowed:
        slowed.setattr(EvolutionLearner, "validate", third_is_late)
        evorun(f"train {SMALL} stop.seconds=0.5 --out run")
    evorun("resume run eval.score_episodes=2")
    assert ["eval_return" in row for row in rows("run")] == [True, False]
    assert "such as stop.seconds=1." in evorun("resume run").stderr
    evorun("resume run stop.generations=3 eval.score_episodes=1")
    evorun(f"train {SMALL} stop.generations=3 --out whole")
    assert outcome("run") == outcome("whole")


def test_a_time_limit_bounds_the_score_unless_its_episodes_are_given():
    assert compose(["stop.seconds=600"]).eval.score_seconds == 60
    assert with_overrides(compose(["stop.seconds=5"]), [Setting("stop.seconds", 600)]) == compose(["stop.seconds=600"])
    assert compose(["stop.seconds=600", "eval.score_episodes=100"]).eval.score_seconds is None
    said = evorun(
        f"train {SMALL} eval.score_episodes=50 eval.score_seconds=0 stop.generations=1 workers=1 --out run"
    ).stderr
    assert (summary("run")["score_episodes"], "no time for all 50" in said) == (2, True)
    evorun("resume run eval.score_seconds=1000")
    in_rounds = summary("run")
    evorun("resume run eval.score_episodes=50")
    assert summary("run")["score"] == in_rounds["score"]
    assert in_rounds["score_episodes"] == 50


def test_a_long_evaluation_shows_progress_and_its_measures(monkeypatch):
    evorun(f"{CORRIDOR} +env.kwargs.has_goal=true stop.generations=1 --out run")
    monkeypatch.setattr(display, "_LINE_SECONDS", 0)
    result = evorun("eval run --episodes 7 --json")
    assert "Playing: 7 of 7 episodes" in result.stderr
    env, policy = gym.make("ailing_envs:Corridor-v0", has_goal=True), load_policy("run")
    successes = [by_hand(env, policy, 1000 + episode)[0][-1]["is_success"] for episode in range(7)]
    assert json.loads(result.stdout)["measures"]["is_success"] == np.mean(successes)
    assert 0 <= rows("run")[0]["info/is_success"] <= 1


def test_the_chart_rises_with_its_values_and_stays_small():
    chart = Chart()
    for value in [None, np.nan, *range(10_000)]:
        chart.add(value)
    top, *_, bottom = (line.plain for line in chart.lines(40))
    assert (top[11], top[-1], bottom[11], bottom[-1], len(top)) == (" ", "█", "▁", "█", 39)
    assert len(chart._points) < 512
