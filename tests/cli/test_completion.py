import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from evorun.cli.completion import answer
from evorun.config.compose import compose
from evorun.support.nested import leaves


def asking(shell, line):
    if shell == "fish":
        return {"_EVORUN_COMPLETE": "complete_fish", "_TYPER_COMPLETE_FISH_ACTION": "get-args"} | {
            "_TYPER_COMPLETE_ARGS": line
        }
    words = re.findall(r"=|[^= ]+", line) + [""] * line.endswith(" ")  # as bash splits them
    return {"_EVORUN_COMPLETE": "complete_bash", "COMP_WORDS": "\n".join(words), "COMP_CWORD": str(len(words) - 1)}


@pytest.fixture
def offered(capsys):
    def ask(shell, line):
        with mock.patch.dict(os.environ, asking(shell, f"evorun train {line}")):
            answer(shell)
        return capsys.readouterr().out.split()

    return ask


@pytest.mark.parametrize("shell", ["bash", "fish"])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("env=h", ["half_cheetah", "hopper", "humanoid", "humanoid_standup"]),
        ("seed=1 cluster=", ["local", "ray"]),
        ("-cd mine env=hop", ["hop_far", "hopper"]),
        ("--config-dir mine +experiment=", ["first"]),
        ("--config-dir mine +e", ["+experiment=", "+experiment=..."]),
        ("env=hopper stop.s", ["stop.score=", "stop.seconds=", "stop.steps="]),
        ("strategy=pgpe strategy.s", ["strategy.sigma=", "strategy.sigma_lr="]),
        ("optimizer=adamw optimizer.sw", ["optimizer.swa=", "optimizer.swa=..."]),
        ("seed=", []),
        ("--out s", []),
    ],
)
def test_groups_options_and_keys_complete(offered, shell, line, expected):
    for name in ("env/hop_far", "experiment/first"):
        Path("mine", name).parent.mkdir(parents=True)
        Path("mine", f"{name}.yaml").touch()
    key = re.search(r"(\S+=)?\S*$", line)[1] or ""
    assert offered(shell, line) == [key * (shell == "fish") + option for option in expected]


def test_every_setting_is_offered(offered):
    keys = {key for key, _ in leaves(compose([]).plain()) if not key.endswith(("checksum", ".name", "_version"))}
    assert {f"{key}=" for key in keys} <= {*offered("bash", ""), *(o for g in keys for o in offered("bash", g[:9]))}


def test_completion_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "evorun"]
    done = subprocess.run(command, env=os.environ | asking("bash", "evorun train see"), capture_output=True, text=True)
    assert done.stdout.startswith("seed=")
    assert not re.search(r"\| +(torch|numpy|hydra|omegaconf|pydantic|typer|rich)$", done.stderr, re.MULTILINE)


def test_typer_still_completes_options():
    asked = os.environ | asking("bash", "evorun train env=hopper --ori")
    assert subprocess.check_output([Path(sys.executable).with_name("evorun")], env=asked).split() == [b"--origins"]
