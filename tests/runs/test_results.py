"""The result is the best policy that the run had, for the task that it says, with its error."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import scipy.stats
import torch
from helpers import SMALL, evorun, outcome, refused, rows, summary

from evorun import load_policy
from evorun.environments.seeding import first_seed

BRIEF = "backend=gymnasium strategy.population=2 eval.episodes=1 eval.score_episodes=1 workers=1"
LEARNING = "env=pendulum strategy.population=64 eval.episodes=32 eval.score_episodes=1 eval.every=50"


def test_the_last_policy_counts_and_stopping_there_changes_nothing_later():
    evorun(f"train {LEARNING} stop.generations=40 --out run")
    assert summary("run")["best_generation"] == 40
    assert summary("run")["best_eval_return"] > rows("run")[0]["eval_return"]
    assert np.array_equal(load_policy("run").parameters, load_policy("run", "last").parameters)
    Path("run/checkpoints/best.pt").unlink()
    assert np.array_equal(load_policy("run").parameters, load_policy("run", "last").parameters)


def test_a_last_policy_is_forgotten_when_the_run_goes_on():
    noisy = f"{LEARNING} optimizer=adam optimizer.lr=1 eval.episodes=4"
    evorun(f"train {noisy} eval.every=1 stop.generations=30 --out all")
    returns = [row["eval_return"] for row in rows("all")]
    peak = int(np.argmax(returns[:-1])) + 1
    end = int(np.argmin(returns[peak:])) + peak + 1
    evorun(f"train {noisy} stop.generations={peak} --out parts")
    assert summary("parts")["best_generation"] == peak > 1
    evorun(f"resume parts stop.generations={end}")
    evorun(f"train {noisy} stop.generations={end} --out whole")
    assert summary("whole")["best_eval_return"] < returns[peak - 1]
    assert outcome("parts") == outcome("whole")


def test_the_starting_policy_stays_the_best_until_beaten():
    evorun(f"train {LEARNING} stop.generations=40 --out good")
    result = evorun(f"train {LEARNING} init_from=good optimizer=adam optimizer.lr=10 stop.generations=2 --out ruined")
    assert "the starting policy" in result.stderr
    assert summary("ruined")["best_generation"] == 0
    assert summary("ruined")["score"] == summary("good")["score"]
    assert np.array_equal(load_policy("ruined").parameters, load_policy("good").parameters)


def test_the_score_has_the_standard_error_of_a_hundred_episodes():
    result = evorun("train env=pendulum env.max_steps=10 stop.generations=2 --out run")
    played = json.loads(evorun(f"eval run --seed {first_seed('gymnasium', 0, 'score')} --json").stdout)
    assert len(played["returns"]) == 100
    assert summary("run")["score"] == np.mean(played["returns"])
    assert summary("run")["score_stderr"] == played["stderr"] == pytest.approx(scipy.stats.sem(played["returns"]))
    assert f"± {played['stderr']:.3g} over 100" in result.stderr


def test_weights_that_overflow_end_the_run_and_its_best_policy_is_kept():
    Path("wild.py").write_text(
        "from evorun.strategies import SNES\n"
        "class Wild(SNES):\n"
        "    def _learn(self, fitness):\n"
        "        super()._learn(fitness)\n"
        "        self.layout.write(self.layout.read() / (self.generation < 30))\n"
    )
    line = f"train {LEARNING} strategy=snes strategy._target_=wild.Wild eval.every=10 stop.generations=35 --out run"
    assert "weights have become NaN or infinite" in evorun(line, code=1).stderr
    assert (summary("run")["status"], summary("run")["score"]) == ("failed", None)
    assert torch.load("run/checkpoints/best.pt")["progress"]["generation"] == summary("run")["best_generation"] >= 10
    assert np.isfinite([load_policy("run", which).parameters for which in ("best", "last")]).all()


def test_eval_refuses_an_edited_configuration_and_does_without_a_deleted_one():
    evorun(f"train {SMALL} stop.generations=2 --out run")
    file = Path("run/config.yaml")
    file.write_text(file.read_text().replace("kwargs: {}", "kwargs: {g: 12}"))
    for line in ("eval run", "eval run --checkpoint generation-000002.pt", "export run --out policy.pt2"):
        assert "env.kwargs" in refused(line)
    file.unlink()
    evorun("eval run --episodes 1")
    assert "finished" in evorun("list .").stdout
    evorun("resume run stop.generations=4")
    evorun(f"train {SMALL} stop.generations=4 --out whole")
    assert outcome("run") == outcome("whole")
    assert file.read_text() == Path("whole/config.yaml").read_text()


def test_a_nan_among_the_keywords_is_no_edit():
    evorun(f"train env=hopper +env.kwargs.healthy_z_range=[0.7,nan] {BRIEF} stop.generations=1 --out run")
    evorun("resume run stop.generations=2")
    assert json.loads(evorun("eval run --episodes 1 --json").stdout)["lengths"] == [1]


def test_a_model_is_identified_with_what_it_includes_and_without_its_comments():
    shutil.copy(Path(gym.__file__).with_name("envs") / "mujoco/assets/hopper.xml", "robot.xml")
    model, part = Path("robot.xml"), Path("part.xml")
    model.write_text(model.read_text().replace("<worldbody>", '<include file="part.xml"/><worldbody>'))
    part.write_text('<mujoco><option gravity="0 0 -9"/></mujoco>')
    evorun(f"train env=hopper +env.kwargs.xml_file=robot.xml {BRIEF} stop.generations=1 --out run")
    model.write_text(model.read_text() + "<!-- a remark -->")
    evorun("eval run --episodes 1")
    evorun("resume run stop.generations=2")
    part.write_text(part.read_text().replace("-9", "-3"))
    for line in ("eval run", "eval run --video run.gif", "resume run stop.generations=3"):
        assert "has changed" in refused(line)
