"""Nothing that a received run names is imported before the user trusts it."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import torch
import yaml
from helpers import SMALL, evorun, finish, launch, refused, summary

from evorun import load_policy
from evorun.runs import trust
from evorun.support.errors import UsageError

MODULE = """
import pathlib
import gymnasium as gym

pathlib.Path(__file__).with_name("was_imported").touch()


class Same(gym.Wrapper):
    pass
"""
BRIEF = f"{SMALL} env.max_steps=3 stop.generations=1 workers=1"
GAME = "env=tic_tac_toe strategy=es strategy.population=2 eval.episodes=1 eval.score_episodes=1 stop.generations=1"


@pytest.fixture(autouse=True)
def _as_a_new_process(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(trust, "_accepted", set())
    yield
    sys.modules.pop("theirs", None)


def tamper(run, change):
    Path(run, "theirs.py").write_text(MODULE)
    for file in Path(run, "checkpoints").iterdir():
        checkpoint = torch.load(file)
        checkpoint["config"]["import_from"] = str(Path(run).absolute())
        change(checkpoint)
        torch.save(checkpoint, file)


def network(checkpoint):
    return checkpoint["learner"]["policy"]["spec"]["architecture"]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("theirs.Same", lambda checkpoint, name: network(checkpoint).update(target=name)),
        ("theirs.Same", lambda checkpoint, name: network(checkpoint["best"] or checkpoint).update(target=name)),
        ("theirs:Env-v0", lambda checkpoint, name: checkpoint["config"]["env"].update(id=name)),
        ("theirs.Same", lambda checkpoint, name: checkpoint["config"]["strategy"].update(_target_=name)),
        ("os.system", lambda checkpoint, name: checkpoint["config"]["env"].update(wrappers=[{"_target_": name}])),
        ("evorun.networks.mlp.torch.nn.Linear", lambda checkpoint, name: network(checkpoint).update(target=name)),
        ("evorun.networks.layout.Layout", lambda checkpoint, name: network(checkpoint).update(target=name)),
        (
            "gymnasium.envs.registration.importlib.import_module",
            lambda checkpoint, name: network(checkpoint).update(target=name),
        ),
    ],
    ids=range(8),
)
def test_every_way_in_is_gated_though_config_yaml_is_clean(name, change):
    evorun(f"train {BRIEF} --out run")
    tamper("run", lambda checkpoint: change(checkpoint, name))
    for line in (
        "eval run",
        "eval run/checkpoints/best.pt",
        "play run",
        "resume run stop.generations=2",
        "export run --out policy.pt2",
        f"train {BRIEF} init_from=run",
        f"train -m {BRIEF} seed=0,1 init_from=run",
        f"train {GAME} env.opponent=run",
    ):
        assert all(word in refused(line) for word in (name, "--trust")), line
    with pytest.raises(UsageError, match="trust=True"):
        load_policy("run")
    assert not Path("run/was_imported").exists()


def test_an_opponent_is_gated():
    evorun(f"train {GAME} workers=1 --out mine")
    shutil.copytree("mine", "run")
    tamper("run", lambda checkpoint: network(checkpoint).update(target="theirs.Same"))
    assert "theirs.Same" in refused("eval mine --opponent run")


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ("theirs.Same", {"optimizer": {"_target_": "theirs.Same"}}),
        ("theirs:Env-v0", {"env": {"id": "${env.name}", "name": "theirs:Env-v0"}}),
        (
            "Ray cluster at 127.0.0.1:1, which gets secrets",
            {"cluster": {"name": "ray", "address": "127.0.0.1:1", "files": ["secrets"]}},
        ),
    ],
)
def test_a_sweep_is_refused_for_any_jobs_configuration_before_one_runs(words, changes):
    evorun(f"train -m {BRIEF} seed=0,1 --out sweep")
    Path("theirs.py").write_text(MODULE)
    config = yaml.safe_load(Path("sweep/1/config.yaml").read_text())
    for section, values in changes.items():
        config[section].update(values)
    Path("sweep/1/config.yaml").write_text(yaml.safe_dump(config))
    assert words in refused("resume sweep stop.generations=2")
    assert summary("sweep/0")["generations"] == 1
    assert not Path("was_imported").exists()


def test_ones_own_code_and_a_run_without_any_need_no_flag_and_trust_is_remembered(monkeypatch):
    Path("project").mkdir()
    Path("project/theirs.py").write_text(MODULE)
    finish(launch(f"train {BRIEF} env.wrappers=[theirs.Same] --out ../own", cwd="project"))
    evorun(f"train {BRIEF} env.wrappers=[gymnasium.wrappers.ClipAction] --out plain")
    Path("project/theirs.py").write_text(MODULE + "# edited since\n")
    evorun("resume own stop.generations=2")
    assert not any("trust" in file.name for file in Path("own").rglob("*"))

    def become_someone_else(home):
        monkeypatch.setenv("XDG_DATA_HOME", str(Path(home).absolute()))
        trust._accepted.clear()

    become_someone_else("other")
    evorun("eval plain --episodes 1")
    assert "theirs.Same (from " in refused("eval own")
    evorun("eval own --episodes 1 --trust")
    become_someone_else("other")
    evorun("resume own stop.generations=3")


def test_a_module_of_the_same_name_is_not_trusted_but_a_moved_one_is():
    Path("project").mkdir()
    Path("project/theirs.py").write_text(MODULE)
    finish(launch(f"train {BRIEF} env.wrappers=[theirs.Same] --out ../own", cwd="project"))
    shutil.copytree("own", "run")
    Path("run/config.yaml").unlink()
    tamper("run", lambda _: None)
    assert "run/theirs.py" in refused("eval run")
    assert not Path("run/was_imported").exists()

    Path("project").rename("moved")
    load_policy("own")  # its wrapper is not needed, wherever it has gone
    os.chdir("moved")
    trust._accepted.clear()
    Path("theirs.py").write_text(MODULE + "# another\n")
    assert "moved/theirs.py" in refused("eval ../own")
    Path("theirs.py").write_text(MODULE)
    evorun("eval ../own --episodes 1")


def test_a_received_folder_joins_the_import_path_only_for_trusted_code():
    evorun(f"train {BRIEF} env.wrappers=[gymnasium.wrappers.ClipAction] --out run")
    Path("run/gymnasium").mkdir()
    tamper("run", lambda _: None)
    load_policy("run")
    assert str(Path("run").absolute()) not in sys.path


def test_a_folder_named_like_a_trusted_module_does_not_take_its_place():
    Path("theirs.py").write_text(MODULE)
    evorun(f"train {BRIEF} env.wrappers=[theirs.Same] --out run")
    tamper("run", lambda _: None)
    Path("run/theirs").mkdir()
    Path("run/theirs.py").rename("run/theirs/Same.py")
    finish(launch("eval run --episodes 1"))
    assert not Path("run/theirs/was_imported").exists()
