import math
from pathlib import Path

import pytest
import yaml
from helpers import EVOLUTION, SMALL, evorun, outcome, refused

from evorun.config.compose import choices


def resolved(line="", *more):
    return yaml.safe_load(evorun(f"train --cfg job {line}", *more).stdout)


def with_file(content, line=""):
    Path("my.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return resolved(f"--config my.yaml {line}")


@pytest.mark.parametrize("strategy", EVOLUTION)
def test_every_preset_composes_and_ends_by_itself_without_a_clock(strategy):
    for env in set(choices("env")) - {"gym", "game"}:
        config = resolved(f"env={env} strategy={strategy}")
        assert (config["env"]["name"], config["strategy"]["name"]) == (env, strategy)
        assert config["stop"]["generations"] or config["stop"]["steps"]
        assert config["stop"]["seconds"] is None


def test_the_optimizer_brings_its_learning_rate_and_the_user_wins():
    rate = {name: resolved(f"env=mountain_car optimizer={name}")["optimizer"]["lr"] for name in ("adam", "ranger")}
    assert rate == {"adam": 0.1, "ranger": 0.3}
    config = resolved("optimizer.lr=0.7 strategy.sigma=0.01 env=mountain_car optimizer=adam")
    assert (config["optimizer"]["lr"], config["strategy"]["sigma"]) == (0.7, 0.01)


def test_ars_uses_sgd_unless_told_otherwise():
    assert resolved("strategy=ars")["optimizer"]["name"] == "sgd"
    assert resolved("strategy=ars optimizer=adam")["optimizer"]["name"] == "adam"


def test_a_presets_limits_apply_only_without_the_users():
    assert resolved("stop.steps=1e6")["stop"] == {"generations": None, "steps": 10**6, "seconds": None, "score": None}
    assert resolved("stop.seconds=null") == resolved()
    assert resolved("stop.score=100")["stop"] == {**resolved()["stop"], "score": 100}


@pytest.mark.parametrize("change", ["env.id=Acrobot-v1", "env.max_steps=2000", "+env.kwargs.sutton_barto_reward=true"])
def test_a_presets_target_score_does_not_apply_to_another_task(change):
    assert resolved()["stop"]["score"] == 500
    assert resolved(change)["stop"]["score"] is None


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("strategy.populaton=8", ["strategy.populaton", "strategy.population?"]),
        ("+strategy.populaton=8", ["strategy.population?"]),
        ("population=8", ["strategy.population?"]),
        ("stop.generation=8", ["stop.generations?"]),
        ("optimiser.lr=1", ["optimizer.lr?"]),
        ("optimizer=adam_delta optimizer.swa=true", ["optimizer.swa"]),
        ("strategy=ga optimizer.lrr=1", ["optimizer.lr?"]),
        ("tuning.step_size=1", ["tuning.step_size"]),
        ("env=pendulm", ["pendulum?"]),
        ("env=CartPole-v1", ["env=gym env.id="]),
        ("env=gym", ["env.id"]),
        ("env=gym env.id=CartPol-v1", ["CartPole"]),
        ("env=gym env.id=missing:Env-v0", ["missing"]),
        ("+env.kwargs.gravity=3", ["gravity"]),
        ("policy.activation=rellu", ["policy.activation", "relu?"]),
        ("policy.hidden=64", ["policy.hidden", "list"]),
        ("policy.hidden=[0]", ["policy.hidden"]),
        ("policy.hidden=[8", ["policy.hidden"]),
        ("policy.hidden=8,8", ["-m"]),
        ("policy.normalize=2", ["policy.normalize"]),
        ("strategy.population=7", ["strategy.population", "multiple of 2"]),
        ("strategy.sigma=abc optimizer=sgd", ["strategy.sigma", "number"]),
        ("strategy.sigma=0", ["strategy.sigma", "greater than 0"]),
        ("optimizer.lr=nan", ["optimizer.lr", "finite"]),
        ("optimizer.betas=[0.9,1]", ["optimizer.betas", "less than 1"]),
        ("stop.generations=2.5", ["stop.generations"]),
        ("stop=5", ["stop", "section"]),
        ("seed=true", ["seed"]),
        ("seed=${nowhere}", ["seed", "nowhere"]),
        ("schedule.lr.final=0.01", ["schedule.lr.shape"]),
        ("env=gym env.id=FrozenLake-v1 env.kwargs.map_name=5x5", ["KeyError", "5x5"]),
        ("workers=0", ["workers"]),
        ("pendulum", ["KEY=VALUE"]),
        ("hydra.run.dir=x", ["--out"]),
        ("init_from=nowhere", ["nowhere"]),
        ("backend=compiled env=gym env.id=FrozenLake-v1", ["compiled", "FrozenLake-v1"]),
        ("policy.hidden=[100000,100000]", ["memory", "policy.hidden"]),
        ("strategy=ga strategy.population=1e7 policy.hidden=[64,64]", ["memory", "strategy.population"]),
        ("rollout.episodes=1e9", ["memory", "rollout.episodes"]),
    ],
)
def test_bad_settings_are_refused_in_one_line(override, words):
    message = refused(f"train {override}")
    assert all(word in message for word in words), message


def test_a_file_lies_between_the_presets_and_the_overrides():
    config = with_file("env: pendulum\nseed: 4\nstrategy: {population: 10, sigma: 3e-1}\nstop:\n", "seed=5")
    assert (config["env"]["id"], config["seed"]) == ("Pendulum-v1", 5)
    assert (config["strategy"]["population"], config["strategy"]["sigma"]) == (10, 0.3)
    assert config["rollout"] == resolved("env=pendulum")["rollout"]


@pytest.mark.parametrize(
    "text",
    [
        "strategy: ga\nstrategy.sigma: 0.5",
        "strategy: {name: ga, sigma: 0.5}",
        "# @package _global_\ndefaults:\n  - override /strategy: ga\n  - _self_\nstrategy:\n  sigma: 0.5",
    ],
)
def test_a_file_can_choose_groups_and_the_command_line_replaces_them(text):
    assert with_file(text) == resolved("strategy=ga strategy.sigma=0.5")
    assert with_file(text, "strategy=es") == resolved()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_marks_line_ends_and_non_ascii_text_change_nothing(encoding):
    text = "env: pendulum  # größer\r\nenv.kwargs: {note: été}\r\n"
    assert with_file(text.encode(encoding)) == resolved("env=pendulum env.kwargs.note=été")


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"seed: 1\n\tenv: x\n", "my.yaml, line 2"),
        (b"seed: 1\nseed: 2\n", "duplicate"),
        (b"seed: !!python/name:os.system\n", "my.yaml, line 1"),
        (b"# \xe9t\xe9\nseed: 1", "UTF-8"),
        ("seed:\xa01\nenv: pendulum".encode("utf-16"), "line 1 has a special space (no-break space)"),
        ("stop:\r\n\xa0\xa0steps: 9".encode(), "line 2 has a special space (no-break space)"),
        ("seed:\u30001".encode(), "ideographic space"),
        (b"seed=1", "key: value"),
        (b"sed: 1", "seed?"),
        (b"#" * 1_000_001, "1 MB"),
        (ALIAS_BOMB.encode(), "1 MB"),
        (b"a: &a [*a]", "itself"),
    ],
    ids=range(12),
)
def test_bad_files_are_refused(content, words):
    Path("my.yaml").write_bytes(content)
    assert words in refused("train --config my.yaml")


def test_a_special_space_within_a_value_is_text():
    text = "env:\n  name: gym\n  id: CartPole-v1\n  kwargs:\n    note: a:\xa0b  # c:\xa0d\n"
    assert with_file(text)["env"]["kwargs"] == {"note": "a:\xa0b"}


def test_a_missing_file_is_named():
    assert "nowhere.yaml" in refused("train --config nowhere.yaml")


@pytest.mark.parametrize("name", ["20261231_1917", "runs/é (1)=~x, y", "it's"])
def test_paths_need_no_quoting(name):
    assert resolved("", f"init_from={name}")["init_from"] == str(Path(name).absolute())


def test_infinite_bounds_survive():
    assert (
        resolved("env=hopper +env.kwargs.healthy_z_range=[0.8,inf]")["env"]["kwargs"]["healthy_z_range"][1] == math.inf
    )


def test_text_that_looks_like_an_interpolation_survives_saving():
    saved = evorun(r"train --cfg job +env.kwargs.note='\${x}'").stdout
    assert with_file(saved) == yaml.safe_load(saved)


@pytest.mark.parametrize("strategy", EVOLUTION)
def test_a_saved_config_repeats_its_run(strategy):
    evorun(f"train {SMALL} strategy={strategy} seed=3 stop.generations=4 --out first")
    evorun("train --config first/config.yaml --out second")
    assert outcome("first") == outcome("second")
