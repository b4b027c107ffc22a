"""Users' own compiled tasks, starting from the quadrotor of the docs."""

import importlib
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import ROOT, evorun, example, example_command, real_and_compiled_returns, refused, summary
from scipy import stats

from evorun.compiler.key import kernel_key
from evorun.environments.making import EnvSpec
from evorun.support.errors import Unsupported
from evorun.tasks import Simulator, pick
from evorun.tasks.agreement import require_agreement
from evorun.tasks.catalog import compiled_task
from evorun.tasks.stepwise import step_kernel

SOURCE = (ROOT / "docs/examples/quadrotor.py").read_text()
TRAIN = "train env=gym env.id=quadrotor:Quadrotor-v0 policy.hidden=[16]"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def _examples(tmp_path, monkeypatch):
    for name in ("quadrotor.py", "quadrotor_gym.py"):
        shutil.copy(ROOT / "docs/examples" / name, ".")
    monkeypatch.syspath_prepend(tmp_path)


def test_the_quadrotor_is_short_trains_compiled_and_scores_in_plain_python():
    assert len(SOURCE.splitlines()) < 60
    evorun(f"{TRAIN} strategy.population=256 stop.generations=60 eval.score_episodes=5 --out run")
    assert summary("run")["backend"] == "compiled"
    assert summary("run")["score"] > 170  # of 250; with level rotors it gets 27
    real, compiled = real_and_compiled_returns("run")
    assert compiled == pytest.approx(real, rel=1e-3)


def test_it_is_a_gymnasium_environment_that_flies_as_the_ordinary_one():
    ours, ordinary = (gym.make(name, gusts=0.0) for name in ("quadrotor:Quadrotor-v0", "quadrotor_gym:GymQuadrotor-v0"))
    check_env(gym.make("Quadrotor-v0").unwrapped, skip_render_check=True)
    ordinary.reset()
    ordinary.unwrapped.state = ours.reset(seed=0)[0]
    for action in np.random.default_rng(0).uniform(-1, 1, (10, 4)):
        *results, info = ours.step(action)
        assert np.hstack(results) == pytest.approx(np.hstack(ordinary.step(action)[:4]), abs=1e-5)
        assert info == {"distance": pytest.approx(-np.log(results[1]))}


class Dice(Simulator):
    action_space = gym.spaces.Discrete(3, start=-1)

    def start(self, random):
        return random.normal(size=2), random.integers(4), random.random(), 0

    def advance(self, state, action, random):
        drawn = random.uniform(2, 5), random.normal(1, 2, 2), random.choice([1, 2, 3, 4, 5, 6])
        return (*drawn, random.exponential(pick([5, 6, 8], action + 1))), action, False


def test_a_steps_draws_have_their_distributions_in_both_forms():
    env = gym.make(gym.envs.registration.EnvSpec("Dice", Dice))
    env.reset(seed=0)
    uniform, *normals, die, wait = table = np.array([env.step(0)[0] for _ in range(3000)]).T
    assert stats.kstest(uniform, "uniform", (2, 3)).pvalue > 0.01
    assert stats.kstest(np.ravel(normals), "norm", (1, 2)).pvalue > 0.01
    assert stats.kstest(wait, "expon", (0, 6)).pvalue > 0.01
    assert stats.chisquare(np.bincount(die.astype(int), minlength=7)[1:]).pvalue > 0.01
    assert abs(np.corrcoef([*table[:4, 1:], *table[:4, :-1]]) - np.eye(8)).max() < 0.06
    require_agreement(env, compiled_task(env), "float32")


@pytest.mark.parametrize(
    ("env_id", "keyword", "values"),
    [
        ("quadrotor:Quadrotor-v0", "mass", (1, 0.5, 0.02)),
        ("Pendulum-v1", "g", (10, 2.0, 0)),
        ("Hopper-v5", "healthy_reward", (1, 0.0)),
        ("Hopper-v5", "frame_skip", (4, 2)),
        ("Walker2d-v5", "healthy_z_range", ([0.8, 2], [0.5, 3])),
        ("Ant-v5", "reset_noise_scale", (0.1, 0)),
    ],
)
def test_other_numbers_need_no_other_kernel(env_id, keyword, values):
    tasks = [compiled_task(EnvSpec(env_id, {keyword: value}).make()) for value in values]
    assert len({kernel_key(step_kernel(task, "float32", 8), "host") for task in tasks}) == 1


def test_one_with_a_step_of_its_own_is_not_compiled_away(monkeypatch):
    monkeypatch.setattr(importlib.import_module("quadrotor").Quadrotor, "step", lambda *_: None)
    with pytest.raises(Unsupported):
        compiled_task(EnvSpec("quadrotor:Quadrotor-v0").make())


CRASHED = "crashed = (distance > 4) | (up[2] < 0.3)"


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("crashed = True if distance > 4 else False", "np.where(condition, a, b)"),
        ("crashed = distance > 4 or up[2] < 0.3", "use &, | and ~"),
        ("crashed = max(distance, 1) > 4", "np.maximum"),
        ("crashed = state[12] > 4", "index 12 is out of bounds"),
        ("crashed = LEVERS[0, distance]", "pick(table, index)"),
        ("crashed = [0, 1][distance]", "pick(table, index)"),
        ("crashed = __import__('math').sin(distance) > 1", "not math's"),
        ("crashed = np.zeros(3); crashed[0] = distance", "np.stack"),
        ("crashed = distance > 4 | up[2] < 0.3", "brackets"),
        ("crashed = np.cbrt(distance) > 4", "np.cbrt has no compiled form"),
        ("crashed = random.poisson(2)", "It has random, uniform"),
        ("crashed = {0: True}[distance]", "pick(table, index)"),
        ("crashed = np.choose(np.floor(distance), [0, 0, 0, 0])", "pick(table, index)"),
        ("crashed = np.sort(angles)[0] > 1", "np.sort has no compiled form"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_its_fix(line, fix):
    Path("quadrotor.py").write_text(SOURCE.replace(CRASHED, line))
    number, message = SOURCE[: SOURCE.index(CRASHED)].count("\n") + 1, refused(TRAIN)
    assert f"quadrotor.py, line {number}: {line}: " in message
    assert fix in message


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (CRASHED, "crashed = False; self.last = action", "changes self.last"),
        (CRASHED, "crashed = self.np_random.random() < 0.1", "changes self.np_random"),
        (CRASHED, "crashed = np.random.random() < distance", "computes something else each time"),
        (CRASHED, "crashed = angles > 1", "terminated must be one number, but is 3"),
        ("angles, spin], np", "angles], np", "a state of 9 numbers, and start one of 12"),
        (', crashed, {"distance": distance}', "", "must return (state, reward, terminated)"),
        ("def advance", "def move", "define advance"),
        ("np.exp(-distance)", "(distance + 1e9) - 1e9", "disagree on the reward"),
        ("0.2, 3), np.zeros(3)", "0.2, 3), [0, 0, 1e9]", "disagree on"),
        ("0.2, 3), np.zeros(3)", "0.2, 3), [0, 0, isinstance(random.random(), float)]", "the first state[11]"),
        ("np.exp(-distance), crashed", "crashed, np.exp(-distance)", "but terminated is 0."),
    ],
)
def test_what_would_train_on_something_else_is_refused(old, new, words):
    Path("quadrotor.py").write_text(SOURCE.replace(old, new))
    assert words in refused(TRAIN)


def test_the_small_example_learns():
    Path("glide.py").write_text(example("docs/fast.md"))
    evorun(f"{example_command('docs/fast.md', 3)} eval.score_episodes=20 --out run")
    assert (summary("run")["backend"], summary("run")["score"] > -8) == ("compiled", True)  # doing nothing gives -30


def test_the_check_is_of_the_varied_task():
    Path("quadrotor.py").write_text(SOURCE.replace("= mass, gusts", "= mass if isinstance(mass, float) else 9, gusts"))
    assert "disagree" in refused(f"{TRAIN} +env.vary.mass=[0.9,1.1]")


def test_a_large_clock_that_float32_would_stop_is_refused():
    Path("glide.py").write_text(example("docs/fast.md").replace("random.uniform(-1, 1), 0.0", "1e9, 0.0"))
    message = refused("train env=gym env.id=glide:Glide-v0")
    assert "the change of state[0]" in message
    assert "rollout.precision=float64" in message
