"""The task of docs/architecture.md: one file and one YAML."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import evorun, example, refused, rows, summary
from rollout_cases import setting

from evorun.environments.making import EnvSpec
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.interface import Seeds
from evorun.support.errors import Unsupported
from evorun.tasks.catalog import compiled_task

SOURCE = example("docs/architecture.md")


@pytest.fixture
def glide(tmp_path, monkeypatch):
    Path("glide.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module("glide")


def test_it_trains_compiled_and_scores_as_an_environment(glide):
    Path("mine/env").mkdir(parents=True)
    Path("mine/env/glide.yaml").write_text("id: glide:Glide\ntuned: {any: {stop: {generations: 40}}}")
    evorun("train -cd mine env=glide --out run")
    assert (summary("run")["backend"], len(rows("run"))) == ("compiled", 40)
    assert summary("run")["score"] > -1.2  # standing still gives -6.7, and the best play about -0.7
    real, compiled = (
        json.loads(evorun(f"eval run --episodes 2 --json --backend {name}").stdout)
        for name in ("gymnasium", "compiled")
    )
    assert compiled["returns"] == pytest.approx(real["returns"], rel=1e-3, abs=1e-6)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_is_a_gymnasium_environment(glide):
    check_env(glide.Glide(), skip_render_check=True)
    env = glide.Glide()
    (start,), _ = env.reset(seed=3)
    assert start == pytest.approx(np.random.default_rng(3).uniform(-1, 1))
    observation, reward, *ends, info = env.step(np.float32([-4]))
    assert [observation[0], reward] == pytest.approx([start - 0.1, -((start - 0.1) ** 2)])
    assert (ends, info) == ([False, False], {"effort": 1})


@pytest.mark.parametrize(("limit", "steps"), [(None, 20), (7, 7), (30, 30)])
def test_limits_and_measures_are_the_same_in_the_kernel_and_step_by_step(glide, limit, steps):
    env, spec, population, normalizer = setting(EnvSpec("glide:Glide", max_steps=limit), (32,), members=2)
    population.centre[-1] = 50  # full speed ahead
    rollouts = CompiledRollouts(env, spec, 1, "float32", real_starts=True)
    played = rollouts.play(population, Seeds(3, 1), normalizer)
    env.reset(seed=3)
    results = [env.step(np.ones(1)) for _ in range(steps)]
    assert [any(result[2:4]) for result in results] == [False] * (steps - 1) + [True]
    assert (rollouts.measures, played.measures[0, 0], played.lengths[0]) == (("effort",), steps, steps)
    assert played.returns[0] == pytest.approx(sum(result[1] for result in results), rel=1e-5)


def test_one_with_a_step_of_its_own_is_not_compiled_away(glide, monkeypatch):
    monkeypatch.setattr(glide.Glide, "step", lambda *_: None)
    with pytest.raises(Unsupported):
        compiled_task(EnvSpec("glide:Glide").make())


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("abs(action[0])", "action[0] % 2", "glide.py, line 22: measures[0] = action[0] % 2: "),
        ("Box(-1, 1, (1,))", "Box(-1, 1, (1, 1))", "flat Boxes"),
    ],
)
def test_a_mistake_is_named_before_training(old, new, words):
    Path("glide.py").write_text(SOURCE.replace(old, new))
    assert words in refused("train env=gym env.id=glide:Glide")
