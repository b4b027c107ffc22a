"""The package as it is installed, and the examples in its docs."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from helpers import ROOT, evorun, example, finish, launch, summary


def test_help_and_list_load_no_heavy_library():
    for argument in ("--help", "list"):
        command = [sys.executable, "-X", "importtime", "-m", "evorun", argument]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert re.search(r"\| +typer$", imports, re.MULTILINE)
        assert not re.search(r"\| +(torch|numpy|numba|hydra|gymnasium)$", imports, re.MULTILINE)


def test_the_wheel_is_whole_and_trains_in_any_folder():
    for name in ("evorun", "conf"):
        shutil.copytree(ROOT / name, f"source/{name}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    build = "import setuptools.build_meta as backend; backend.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd="source", check=True, capture_output=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        wheel.extractall("site")
    for source, packaged in (("evorun", "site/evorun"), ("conf", "site/evorun/conf")):
        for file in Path("source", source).rglob("*.*"):
            assert Path(packaged, file.relative_to(f"source/{source}")).exists(), file
    finish(launch("train --out run", env={**os.environ, "PYTHONPATH": str(Path("site").absolute())}))
    assert summary("run")["score"] == 500


def test_the_sine_example_fits_its_curve():
    names = {}
    exec(example("docs/python.md", 1), names)
    assert (names["model"](names["x"]) - names["x"].sin()).square().mean() < 0.01


def test_the_load_policy_example_plays_an_episode():
    evorun("train --out runs/cartpole")
    names = {}
    exec(example("docs/python.md", 0), names)
    assert names["total"] == 500


def test_the_optimizer_example_runs():
    names = {}
    exec(example("docs/python.md", 2), names)
    assert names["averaged_loss"] < 0.1


def test_the_own_environment_example_learns():
    Path("my_envs.py").write_text(example("docs/environments.md"))
    finish(launch("train env=gym env.id=my_envs:Target-v0 +env.kwargs.speed=0.2 stop.generations=30 --out run"))
    assert summary("run")["score"] > -3  # standing still gives about -10


def test_the_evaluator_example_searches():
    evorun(
        "train env=tic_tac_toe strategy.games=2 stop.generations=1 eval.episodes=1 eval.score_episodes=1 --out runs/ttt"
    )
    names = {}
    exec(example("docs/games.md"), names)
    assert names["move"] in range(9)
    assert names["statistics"].cache_misses > 10
