"""The package as it is installed, and the examples in its docs."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT, evorun, example, finish, launch, summary
from packaging.requirements import Requirement

from evorun.compute.devices import usable_device
from evorun.config.multirun import Multirun
from evorun.config.sources import Sources
from evorun.support.errors import UsageError


@pytest.mark.parametrize(
    ("arguments", "needed"),
    [("--help", ""), ("list", ""), ("compare .", "numpy"), ("train --cfg job strategy=pgpe policy=lstm", "hydra")],
)
def test_quick_commands_load_no_heavy_library(arguments, needed):
    shutil.copytree(ROOT / "tests/data/released/9d6ada4/es", "runs/es")
    command = [sys.executable, "-X", "importtime", "-m", "evorun", *arguments.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert re.search(r"\| +typer$", imports, re.MULTILINE)
    assert re.findall(r"\| +(torch|numpy|numba|hydra|gymnasium|matplotlib)$", imports, re.MULTILINE) == needed.split()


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


PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {name: list(map(Requirement, lines)) for name, lines in PROJECT["optional-dependencies"].items()}


def made(*arguments):
    """The commands that make would run in a fresh clone."""
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, ".")
    return subprocess.check_output(["make", "--dry-run", *arguments], text=True, env={"PATH": os.environ["PATH"]})


def test_make_run_installs_no_extra_and_make_test_all_that_have_wheels():
    assert re.findall(r"pip install .* -e (.*)", made("run")) == ["."]
    extras = re.search(r'-e "\.\[(.*)\]"', made("test"))[1].split(",")
    assert set(extras) == EXTRAS.keys()
    (box2d,) = EXTRAS["box2d"]
    platforms = [("linux", "x86_64"), ("darwin", "arm64"), ("linux", "aarch64")]
    wanted = [box2d.marker.evaluate({"sys_platform": system, "platform_machine": cpu}) for system, cpu in platforms]
    assert wanted == [True, True, False]


def test_a_refused_make_run_says_how_to_add_extras():
    made("run")
    Path(".venv/bin").mkdir(parents=True)
    Path(".venv/bin/evorun").symlink_to(Path(sys.executable).with_name("evorun"))
    Path(".venv/.core").touch()
    result = subprocess.run(["make", "run", "ARGS=--wrong"], capture_output=True, text=True)
    assert (result.returncode, "make setup" in result.stderr) == (2, True)


def test_the_workflow_can_pin_every_requirement_to_its_lower_bound():
    pins = dict(line.split("==") for line in subprocess.check_output([ROOT / ".ci/lowest"], text=True).split())
    extras = [requirement for name, requirements in EXTRAS.items() if name != "dev" for requirement in requirements]
    for requirement in [*map(Requirement, PROJECT["dependencies"]), *extras]:
        assert pins[requirement.name] in requirement.specifier


def test_a_torch_without_cudas_bindings_gets_a_hint(monkeypatch):
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    with pytest.raises(UsageError, match='cuda extra: pip install "cuda-bindings'):
        usable_device("cuda")


def test_the_sine_example_fits_its_curve():
    names = {}
    exec(example("docs/python.md", 3), names)
    assert (names["model"](names["x"]) - names["x"].sin()).square().mean() < 0.01


def test_the_load_policy_example_plays_an_episode():
    evorun("train --out runs/cartpole")
    names = {}
    exec(example("docs/python.md", 0), names)
    assert names["total"] == 500


def test_the_training_and_minimising_examples_run():
    names = {}
    for number in (1, 2):
        exec(example("docs/python.md", number), names)
    assert names["run"].summary["stopped_by"] == "callback"
    assert len(names["heavier"].returns) == 50
    assert names["best"].value < 1e-10


def test_the_optimizer_example_runs():
    names = {}
    exec(example("docs/python.md", 4), names)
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


@pytest.mark.parametrize(
    ("name", "tuned", "jobs"), [("optimizers", "tuning.step_size", 15), ("crossover", "strategy.sigma", 6)]
)
def test_the_studys_chosen_values_are_inside_the_grids_that_its_page_shows(name, tuned, jobs):
    grid = re.search(rf"{name}.yaml {tuned}=(\S+)", (ROOT / "docs/study.md").read_text())[1].split(",")
    sources = Sources([ROOT / f"docs/examples/study/{name}.yaml"])
    sweep = Multirun(["seed=201"], sources)
    chosen = [sweep.recipe.draft(0, lines).chosen()[tuned] for lines in sweep.known_jobs()]
    assert len(chosen) == jobs
    assert set(chosen) <= set(map(float, grid[1:-1]))
    tuning = Multirun([f"{tuned}={grid[0]}"], sources)
    assert tuning.recipe.draft(0, tuning.known_jobs()[0]).checked().stop.steps == 1e7
