"""The examples of docs/extending.md, and the policies that need torch."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ROOT,
    SMALL,
    evorun,
    example,
    example_command,
    finish,
    launch,
    outcome,
    real_and_compiled_returns,
    refused,
    rows,
    summary,
)

from evorun import load_policy

PAGE = "docs/extending.md"
WRAPPERS = """
import gymnasium as gym

def PositionsOnly(env):
    return gym.wrappers.TransformObservation(env, lambda seen: seen[[0, 2]], gym.spaces.Box(-9, 9, (2,)))
"""


@pytest.fixture(autouse=True)
def _example_modules():
    for number, name in enumerate(("my_network", "my_strategy")):
        Path(f"{name}.py").write_text(example(PAGE, number))
    Path("my_wrappers.py").write_text(WRAPPERS)
    shutil.copytree(ROOT / "docs/examples", "docs/examples")


@pytest.mark.parametrize("number", [0, 1], ids=["network", "strategy"])
def test_an_own_network_or_strategy_learns(number):
    evorun(f"{example_command(PAGE, number)} stop.generations=60 stop.score=100 eval.score_episodes=2 --out run")
    assert summary("run")["stopped_by"] == "score"


def test_all_three_work_in_resume_and_eval_from_elsewhere_and_reports_import_none():
    own = " ".join(example_command(PAGE, number).removeprefix("train") for number in (0, 1))
    line = f"train {own} env.wrappers=[my_wrappers.PositionsOnly] strategy.population=8 eval.score_episodes=2"
    evorun(f"{line} workers=1 stop.generations=2 --out elsewhere/run")
    evorun(f"{line} stop.generations=5 --out whole")
    finish(launch("resume run stop.generations=5", cwd="elsewhere"))
    assert outcome("elsewhere/run") == outcome("whole")
    assert len(json.loads(launch("eval run --episodes 1 --json", cwd="elsewhere").communicate()[0])["returns"]) == 1
    for module in Path().glob("my_*.py"):
        module.write_text("raise SystemExit(7)")
    for command in ("list .", "compare whole"):
        finish(launch(command))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("policy=custom", "policy._target_="),
        ("policy=custom policy._target_=my_network.Gatd", "Gatd"),
        ("policy=custom policy._target_=my_network.Gated +policy.widht=3", "policy.width?"),
        ("strategy=custom strategy._target_=my_strategy.CrossEntropy +strategy.elites=many", "strategy.elites"),
        ("env.wrappers=[my_wrappers.Nothing]", "Nothing"),
        ("policy=conv", "images"),
        ("policy=custom policy._target_=my_network.Gated backend=compiled", "policy=mlp"),
        ("policy=lstm policy.units=1e6", "memory"),
        ("env=tic_tac_toe policy=lstm", "recurrent"),
        ("strategy=cma_es policy.hidden=[1000,1000] strategy.population=4", "separable"),
    ],
)
def test_what_cannot_work_is_refused(line, words):
    assert words in refused(f"train {line}")


def test_the_lstm_remembers_within_an_episode_and_not_beyond():
    line = f"{example_command(PAGE, 3)} stop.generations=3 eval.score_episodes=2"
    evorun(f"{line} workers=1 --out one")
    evorun(f"{line} workers=2 --out two")
    assert outcome("one") == outcome("two")
    real, compiled = real_and_compiled_returns("one")
    assert (summary("one")["backend"], compiled) == ("compiled", real)
    policy, observation = load_policy("one", "last"), np.ones(2, np.float32)
    first, second = (policy._runner.forward(observation).copy() for _ in range(2))
    policy.reset()
    assert np.array_equal(policy._runner.forward(observation), first)
    assert not np.array_equal(first, second)


def test_conv_runs_on_pong():
    brief = "env.max_steps=40 strategy.population=2 eval.episodes=1 eval.score_episodes=1 stop.generations=1"
    evorun(f"{example_command(PAGE, 4)} {brief} workers=1 --out run")
    assert load_policy("run").spec.network.input_shape == (4, 84, 84)
    assert rows("run")[0]["env_steps"] == 80


CASUAL = """
import numpy as np
import torch
from torch import nn

from evorun.populations import DensePopulation
from evorun.strategies import Strategy


class Shrinking(Strategy):
    def __init__(self, model, population=8, sigma=1.0, kind=np.float64, keeps_generator=False):
        super().__init__(model, population, sigma, 0)
        self.extra = np.random.default_rng() if keeps_generator else None

    def ask(self):
        return DensePopulation(np.ones((self.population, self.layout.size)))

    def _learn(self, fitness):
        self.sigma /= 2

    def state_dict(self):
        return {**super().state_dict(), "extra": self.extra}


class Reservoir(nn.Sequential):
    def __init__(self, input_shape, outputs, activation: type[nn.Module] = nn.Tanh):
        super().__init__(nn.Linear(*input_shape, 5).requires_grad_(False), activation(), nn.Linear(5, outputs))
"""


def test_a_casually_written_strategy_works_or_is_told_why_not():
    Path("casual.py").write_text(CASUAL)
    line = "train strategy=custom strategy._target_=casual.Shrinking stop.generations=3"
    evorun(f"{line} --out run")
    assert [row["sigma"] for row in rows("run")] == [1, 0.5, 0.25]
    assert "strategy.extra is a Generator" in refused(f"{line} +strategy.keeps_generator=true")


def test_frozen_weights_carry_over_to_a_run_with_another_seed():
    Path("frozen.py").write_text(CASUAL)
    line = f"train {SMALL} policy=custom policy._target_=frozen.Reservoir env.max_steps=2 workers=1 stop.generations=1"
    evorun(f"{line} --out first")
    evorun(f"{line} seed=1 init_from=first optimizer.lr=0 --out second")
    first, second = (load_policy(run)._runner.forward(np.ones(3, np.float32)) for run in ("first", "second"))
    assert first == second
