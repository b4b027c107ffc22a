import math
import os
from pathlib import Path

import pytest
import yaml
from helpers import EVOLUTION, ROOT, SMALL, evorun, outcome, refused

from evorun.config.compose import compose
from evorun.config.files import choices
from evorun.config.sources import Sources

AS_RELEASED = {
    "search": "puct",
    "candidates": 16,
    "value_scale": 0.3,
    "result_decay": 0,
    "averaging": 0,
    "symmetries": [],
}


def resolved(line="", *more):
    return yaml.safe_load(evorun(f"train --cfg job {line}", *more).stdout)


def with_file(content, line=""):
    Path("my.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return resolved(f"--config my.yaml {line}")


@pytest.mark.parametrize("strategy", [*EVOLUTION, "erl", "map_elites"])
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


@pytest.mark.parametrize(
    "change", ["env.id=FrozenLake-v1", "env.max_steps=2000", "+env.kwargs.sutton_barto_reward=true"]
)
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
        ("tuning.step_size=1 optimizer.lr=1", ["tuning.step_size would do nothing"]),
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
        ("policy.hidden=8,8", ["policy.hidden=[8,8]"]),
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
        ("rollout.episodes=1e8", ["memory", "rollout.episodes"]),
    ],
)
def test_bad_settings_are_refused_in_one_line(override, words):
    message = refused(f"train {override}")
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("wrong", "hint", "fixed"),
    [
        ("lr=0.01", "Did you mean optimizer.lr?", "optimizer.lr=0.01"),
        ("strategy.lr=0.01", "Did you mean optimizer.lr?", "optimizer.lr=0.01"),
        ("weight_decay=0.1", "Did you mean optimizer.weight_decay?", "optimizer.weight_decay=0.1"),
        ("generations=5", "Did you mean stop.generations?", "stop.generations=5"),
        ("episodes=5", "Did you mean rollout.episodes or eval.episodes?", "rollout.episodes=5 eval.episodes=5"),
        ("optimiser=adam", "Did you mean optimizer?", "optimizer=adam"),
        ("strategy.seed=1", "Did you mean seed?", "seed=1"),
        ("env.g=9", "go under env.kwargs.", "env.kwargs.g=9"),
        ("+experiment=x", "add its folder with --config-dir.", ""),
        ("title=x", "title. evorun train --cfg job lists the settings.", ""),
        ("strategy.sigma_lr=1", "sigma_lr. evorun train --cfg job lists the settings.", ""),
        ("hydra.run.dir=x", "supported. Choose the folder with evorun train --out DIR.", "--out x"),
        ("hydra.job.chdir=false", "Leave it out.", ""),
        ("stop.steps=1,000,000", "write stop.steps=1000000.", "stop.steps=1000000"),
    ],
)
def test_a_hint_leads_to_the_fix_or_is_left_out(wrong, hint, fixed):
    assert refused(f"train {wrong}").endswith(hint)
    resolved(fixed)


@pytest.mark.parametrize(
    ("line", "preset"),
    [
        ("env=gym env.id=Hopper-v5", "hopper"),
        ("env.id=Hopper-v5 strategy=ga", "hopper strategy=ga"),
        ("env=hopper env.id=Walker2d-v5 policy.hidden=[3]", "walker2d policy.hidden=[3]"),
        ("env=gym env.id=Pendulum", "pendulum env.id=Pendulum"),
        ("env=gym env.id=${oc.env:TASK}", "acrobot"),
        ("env=game env.id=connect_four", "connect_four"),
        ("env.id=tic_tac_toe", "tic_tac_toe"),
    ],
)
def test_an_id_that_has_a_preset_gets_it(line, preset, monkeypatch):
    monkeypatch.setenv("TASK", "Acrobot-v1")
    config = resolved(line)
    assert config == resolved(f"env={preset}")
    assert config["env"]["name"] == preset.split()[0]


def test_an_id_in_a_file_gets_its_preset_too():
    assert with_file("env: {name: gym, id: Hopper-v5}") == resolved("env=hopper")


@pytest.mark.parametrize(
    ("run", "env"),
    [
        ("es", {"name": "gym", "id": "Hopper-v5"}),
        ("self_play", {"name": "game", "id": "connect_four"}),  # whose preset has kwargs
        ("ga", {}),
        ("ant", {}),  # whose preset reads less, in shorter episodes
    ],
)
def test_a_saved_config_takes_nothing_from_a_preset(run, env):
    saved = yaml.safe_load((ROOT / "tests/data/released/9d6ada4" / run / "config.yaml").read_text())
    saved["env"].update(env)
    repeated = with_file(yaml.dump(saved), "device=cuda")
    assert repeated == {
        **saved,
        "env": {**saved["env"], "model_checksum": None, "vary": {}, "observation_noise": 0, "action_noise": 0},
        "policy": {**saved["policy"], "_target_": "evorun.networks.mlp.MLP", "reads": None, "whiten": False},
        "rollout": {**saved["rollout"], "max_steps": None, "batch": 512},
        "eval": {**saved["eval"], "score_seconds": None},
        "checkpoint": {**saved["checkpoint"], "every_generations": None},
        "strategy": {**saved["strategy"], **(AS_RELEASED if run == "self_play" else {})},
        **{"name": None, "tags": [], "loggers": []},
        "format_version": 2,
        "device": "cuda",
    }
    assert with_file(yaml.dump(repeated)) == repeated


def test_a_presets_schedule_can_be_turned_off_by_the_plain_defaults():
    plain = resolved("env=hopper")["schedule"]
    assert resolved("env=ant")["schedule"] != plain
    assert with_file(yaml.dump({"schedule": plain}), "env=ant")["schedule"] == plain


def test_on_a_gpu_a_compiled_preset_has_a_larger_population_and_as_many_generations():
    def sizes(line):
        config = resolved(line)
        return config["strategy"]["population"], config["stop"]["steps"], config["stop"]["generations"]

    assert sizes("env=hopper") == (128, 3e7, None)
    assert sizes("env=hopper device=cuda") == (16384, 3e7 * 128, None)
    assert sizes("env=pendulum strategy=ga device=cuda:1") == (16384, None, 300)
    assert sizes("env=hopper device=cuda strategy.population=1280") == (1280, 3e8, None)
    assert sizes("env=hopper device=cuda stop.steps=1000") == (16384, 1000, None)
    for on_cpus in ("env=pusher", "policy=lstm", "backend=gymnasium", "env.wrappers=[a.B]", "env.id=Hopper-v4"):
        assert sizes(f"env=hopper {on_cpus} device=cuda") == sizes(f"env=hopper {on_cpus}")


def test_files_layer_in_order_and_a_chosen_group_replaces_its_section():
    Path("a.yaml").write_text("env: pendulum\nseed: 1\nworkers: 3\nstrategy: {noise: table}\npolicy: {hidden: [5]}")
    Path("b.yaml").write_text("seed: 2\nstrategy: ga\npolicy: {activation: softsign}")
    layered = compose([], Sources([Path("a.yaml"), Path("b.yaml")])).model_dump(mode="json")
    assert layered == resolved("env=pendulum seed=2 workers=3 strategy=ga policy.hidden=[5] policy.activation=softsign")


def test_leading_zeros_are_decimal_and_a_time_of_day_is_text():
    assert with_file("seed: 010")["seed"] == resolved("seed=010")["seed"] == 10
    kwargs = with_file("env.kwargs: {a: 08, b: 1:30, c: 1:30.5, d: -.5, e: 2024-01-02, f: '010'}")["env"]["kwargs"]
    assert kwargs == {"a": 8, "b": "1:30", "c": "1:30.5", "d": -0.5, "e": "2024-01-02", "f": "010"}
    Path("my.yaml").write_text("stop.seconds: 1:30")
    assert "should be a number" in refused("train --config my.yaml")


def test_interpolations_resolve_in_any_order():
    text = "env.kwargs: {a: '${.b}-${env.kwargs.c.0}', b: '${seed}', c: '${policy.hidden}'}\nseed: ${eval.every}"
    assert with_file(text, "eval.every=7")["env"]["kwargs"] == {"a": "7-16", "b": 7, "c": [16]}


@pytest.mark.parametrize(("first", "joined"), [("x", "'{}'"), ("''", "'{}'"), ("x", "[{}]")])
def test_an_interpolation_bomb_is_refused(first, joined):
    item = "'${a%d}'," if "[" in joined else "${a%d}"
    lines = [f"a{n + 1}: {joined.format(item % n * 10)}" for n in range(10)]
    Path("my.yaml").write_text("\n".join([*reversed(lines), f"a0: {first}"]))
    assert ("expand to over" if first == "x" else "no setting a10") in refused("train --config my.yaml")


def test_a_file_may_be_a_pipe_but_none_is_waited_for():
    reader, writer = os.pipe()
    os.write(writer, b"seed: 5")
    os.close(writer)
    assert resolved(f"--config /dev/fd/{reader}")["seed"] == 5
    os.close(reader)
    os.mkfifo("pipe")
    assert "pipe that nothing" in refused("train --config pipe")
    assert "1 MB" in refused("train --config /dev/zero")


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
        (b"stop:\n\tsteps: 9\n", "not tabs"),
        (b"seed: '5'", "without quotes"),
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
        (b"a: " + b"[" * 50 + b"]" * 50, "too deeply"),
        (b"seed: " + b"9" * 5000, "300 digits"),
        (b"x: 2024-13-45", "no date"),
        (b"seed: !!int [1]", "line 1"),
        (b"seed: ${", "my.yaml"),
        (b"seed: ${workers}\nworkers: ${seed}", "Recursive"),
        (b"env.kwargs:\n  a: ${env.kwargs}", "Cannot set"),
        (b"format_version: 0", "format_version cannot be 0"),
    ],
    ids=range(22),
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


@pytest.mark.parametrize("text", [r"\${x}", r"a\\\${x}"])
def test_text_that_looks_like_an_interpolation_survives_saving(text):
    saved = evorun(f"train --cfg job +env.kwargs.note='{text}'").stdout
    assert yaml.safe_load(saved)["env"]["kwargs"]["note"] == text
    assert with_file(saved) == yaml.safe_load(saved)


@pytest.mark.parametrize("strategy", EVOLUTION)
def test_a_saved_config_repeats_its_run(strategy):
    evorun(f"train {SMALL} strategy={strategy} seed=3 stop.generations=4 --out first")
    evorun("train --config first/config.yaml --out second")
    assert outcome("first") == outcome("second")


def test_config_files_layer_in_order():
    Path("a.yaml").write_text("env: pendulum\nseed: 1\nstrategy: {noise: table}")
    Path("b.yaml").write_text("seed: 2\nstrategy: ga")
    assert resolved("--config a.yaml --config b.yaml") == resolved("env=pendulum seed=2 strategy=ga")
