import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from helpers import (
    ROOT,
    SMALL,
    TOY,
    all_gone,
    evorun,
    example_command,
    finish,
    hang_after_three_rows,
    hanging_workers,
    launch,
    listed,
    outcome,
    refused,
    summary,
    wait_for_rows,
    wait_until,
)

from evorun.compute.threads import usable_cores
from evorun.config.multirun import Multirun
from evorun.config.sources import Sources
from evorun.runs.folder import new_folder

JOBLIB = "hydra/launcher=joblib hydra.launcher.n_jobs=2"
OPTUNA = "hydra/sweeper=optuna"


@pytest.mark.parametrize("launcher", ["", JOBLIB])
def test_jobs_equal_single_runs(launcher):
    Path("my.yaml").write_text("stop: {generations: 3}")
    grid = "seed=0,1 optimizer=ranger,adam_delta +env.kwargs.g=9"
    errors = finish(launch(f"train -m {SMALL} {grid} {launcher} --config my.yaml --out é(1)"))
    assert yaml.safe_load(Path("é(1)/multirun.yaml").read_text())["hydra"]["mode"] == "MULTIRUN"
    assert Path("é(1)/3/overrides.txt").read_text() == "seed=1 optimizer=adam_delta\n"
    assert f", {max(1, usable_cores() // 2) if launcher else usable_cores()} worker" in errors
    assert [summary(f"é(1)/{job}")["status"] for job in range(4)] == ["finished"] * 4
    evorun(f"train {SMALL} seed=1 optimizer=adam_delta +env.kwargs.g=9 stop.generations=3 --out single")
    assert outcome("é(1)/3") == outcome("single")
    assert sorted(path.name for path in Path().iterdir()) == ["my.yaml", "single", "é(1)"]


@pytest.mark.usefixtures("own_envs")
def test_a_failed_job_is_shown_at_once_and_the_others_go_on():
    line = f"train -m {TOY} env.id=toy_envs:Toy-v0 env.kwargs.quirk=all_nan,flat stop.generations=2 --out sweep"
    errors = evorun(line, code=1).stderr
    assert errors.index("job 0 (env.kwargs.quirk=all_nan) failed: Every") < errors.index("job 1")
    assert [summary(f"sweep/{job}")["status"] for job in range(2)] == ["failed", "finished"]
    evorun("resume sweep", code=1)


@pytest.mark.parametrize(
    ("launcher", "number", "code"),
    [("", signal.SIGINT, 130), (JOBLIB, signal.SIGTERM, 143), (JOBLIB, signal.SIGKILL, -9)],
)
def test_resume_finishes_interrupted_and_unstarted_jobs(launcher, number, code):
    process = launch(f"train -m {SMALL} seed=range(3) stop.generations=1e9 {launcher} --out sweep")
    started = range(2 if launcher else 1)
    for job in started:
        wait_for_rows(f"sweep/{job}", 3)
    children = process.children(recursive=True)
    process.send_signal(number)
    finish(process, code)
    wait_until(lambda: all_gone(children))
    assert {summary(f"sweep/{job}")["status"] for job in started} == {"interrupted"}
    assert "pending" in listed("list sweep")[-1]

    limit = max(summary(f"sweep/{job}")["generations"] for job in started) + 5
    evorun(f"resume sweep stop.generations={limit}")
    for job in (0, 2):
        evorun(f"train {SMALL} seed={job} stop.generations={limit} --out single{job}")
        assert outcome(f"sweep/{job}") == outcome(f"single{job}")


def test_a_hangup_of_the_whole_group_saves_parallel_jobs_and_ends_quietly():
    line = f"train -m {SMALL} seed=range(3) stop.generations=1e9 {JOBLIB} --out sweep"
    process = launch(line, start_new_session=True)
    for job in range(2):
        wait_for_rows(f"sweep/{job}", 3)
    children = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGHUP)
    assert "resource_tracker" not in finish(process, 128 + signal.SIGHUP)
    wait_until(lambda: all_gone(children))
    assert {summary(f"sweep/{job}")["status"] for job in range(2)} == {"interrupted"}


def test_ctrl_c_while_parallel_workers_start_is_quiet():
    process = launch(f"train -m {SMALL} seed=range(3) stop.generations=1e9 {JOBLIB} --out s", start_new_session=True)
    wait_until(lambda: any("popen_loky" in str(child.as_dict(["cmdline"])) for child in process.children()))
    time.sleep(0.1)  # into their imports, which take seconds
    children = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in finish(process, 130)
    wait_until(lambda: all_gone(children))


def test_a_signal_that_hydra_turns_into_another_error_is_still_a_signal():
    script = """
import signal
from evorun.config.multirun import _Uncomposed
from evorun.__main__ import main

def load_sweep_config(*_, **__):
    try:
        signal.raise_signal(signal.SIGTERM)
    finally:
        raise AttributeError("as from OmegaConf's own clean-up")

_Uncomposed.load_sweep_config = load_sweep_config
main()
"""
    line = f"train -m {SMALL} seed=0,1 --out sweep"
    done = subprocess.run([sys.executable, "-c", script, *line.split()], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (143, False)


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("strategy.population=8,9", "strategy.population"),
        ("seed=0,1 sead=2", "seed?"),
        ("seed=range(0)", "jobs"),
        ("strategy.sigma=interval(0,1)", "strategy.sigma"),
        ("seed=0,1 env=gym env.id=Nothing-v0", "Nothing"),
        ("seed=0,1 hydra/launcher=nothing", "nothing"),
        ("seed=0,1 hydra.sweep.dir=x", "--out"),
        ("seed=range(0,5,0)", "step"),
        ("seed=glob(*)", "List the values"),
        (f"{OPTUNA} strategy.sigma=interval(0,1)", "greater than 0"),
        (f"{OPTUNA} rollout.survival_weight=interval(0,1.5)", "rollout.survival_weight"),
        (f"{OPTUNA} strategy.sigma=interval(0.3,0.1)", "lower one first"),
        (f"{OPTUNA} optimizer.lr=tag(log,interval(0,1))", "above 0"),
        (f"{OPTUNA} strategy.population=range(16,64)", "multiple of 2"),
        (f"{OPTUNA} strategy.population=tag(log,interval(16,64))", "even"),
        (f"{OPTUNA} workers=range(1,2000)", "1024"),
        (f"{OPTUNA} seed=interval(0,2.5)", "seed"),
        (f"{OPTUNA} hydra/sweeper/sampler=grid strategy.sigma=interval(0.1,1)", "grid"),
        (f"{OPTUNA} hydra.sweeper.n_trials=0 seed=0,1", "n_trials"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_job(line, word):
    assert word in refused(f"train -m {line}")


def test_simultaneous_launches_never_share_a_folder():
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: new_folder(None, "same"), range(40)))) == 40


def test_the_search_example_maximises_the_score():
    shutil.copytree(ROOT / "docs/examples", "docs/examples")
    brief = "eval.every=int(interval(1,2)) hydra.sweeper.n_trials=4 stop.generations=3 eval.score_episodes=2 hydra.sweeper.storage=sqlite:///study.db"
    finish(launch(f"{example_command('docs/sweeps.md', 1)} {brief}"))
    scores = [summary(f"runs/search/{trial}")["score"] for trial in range(4)]
    results = yaml.safe_load(Path("runs/search/optimization_results.yaml").read_text())
    best = yaml.safe_load(Path(f"runs/search/{scores.index(max(scores))}/config.yaml").read_text())
    assert results["best_value"] == max(scores) > min(scores)
    assert results["best_params"]["strategy.sigma"] == best["strategy"]["sigma"]


def searched(line):
    """The values that Optuna gives each key, and the names in its results."""
    seen = {}

    def job(_number, overrides):
        for key, _, value in (override.partition("=") for override in overrides):
            seen.setdefault(key, set()).add(yaml.safe_load(value))
        return 0.0

    Multirun(f"{OPTUNA} {line}".split(), Sources()).launch(Path("search"), job)
    return seen, set(yaml.safe_load(Path("search/optimization_results.yaml").read_text())["best_params"])


def test_a_search_has_the_space_that_was_written():
    seen, names = searched(
        "hydra/sweeper/sampler=random hydra.sweeper.n_trials=12 seed=range(0,2) strategy.population=interval(4,6) "
        "policy.units=interval(1,2) +env.kwargs.g=range(0.25,0.75,0.25) workers=range(4,0,-2) stop.steps=range(5,6) "
        "optimizer.betas.0=0.5,0.6 rollout.survival_weight=interval(0,1) policy=lstm"
    )
    assert seen.pop("policy") == {"lstm"}
    assert names == set(seen)
    assert len(seen.pop("rollout.survival_weight")) == 12
    assert seen == {
        "seed": {0, 1},
        "strategy.population": {4, 6},
        "policy.units": {1, 2},
        "env.kwargs.g": {0.25, 0.5},
        "workers": {2, 4},
        "stop.steps": {5},
        "optimizer.betas.0": {0.5, 0.6},
    }


def test_a_searched_item_wins_over_the_list_that_was_written_before_it():
    jobs = []
    search = Multirun(
        [OPTUNA, "hydra.sweeper.n_trials=1", "policy.hidden=[4,4]", "policy.hidden.0=choice(9)"], Sources()
    )
    search.launch(Path("search"), lambda _, overrides: jobs.append(overrides))
    assert jobs == [["policy.hidden=[4,4]", "policy.hidden.0=9"]]


@pytest.mark.parametrize(("values", "expected"), [("range(0,5,2)", {0, 2, 4}), ("range(0,0.9,0.3)", {0, 0.3, 0.6})])
def test_a_grid_search_has_every_value_of_a_range(values, expected):
    assert searched(f"hydra/sweeper/sampler=grid env.kwargs.g={values}")[0] == {"env.kwargs.g": expected}


@pytest.mark.parametrize("gpus", [None, "3,1"])
def test_a_local_submitit_job_sees_the_gpus_of_its_launcher(gpus, monkeypatch):
    def job(_number, _overrides):
        Path("seen").write_text(repr(os.environ.get("CUDA_VISIBLE_DEVICES")))

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus or "")
    if gpus is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    Multirun(["hydra/launcher=submitit_local"], Sources()).launch(Path("sweep"), job)
    assert Path("seen").read_text() == repr(gpus)


@pytest.mark.usefixtures("own_envs")
def test_a_search_goes_on_past_a_failed_trial():
    search = "hydra/sweeper=optuna hydra/sweeper/sampler=grid env.kwargs.quirk=all_nan,flat"
    finish(launch(f"train -m {TOY} env.id=toy_envs:Toy-v0 {search} stop.generations=1 --out search"), 1)
    assert yaml.safe_load(Path("search/optimization_results.yaml").read_text())["best_value"] == 3


@pytest.mark.usefixtures("own_envs")
def test_a_job_that_submitit_requeues_continues_from_its_checkpoint():
    line = f"{TOY} env.id=toy_envs:Toy-v0 workers=1 stop.generations=8"
    hang_after_three_rows("sweep/0")
    process = launch(f"train -m {line} hydra/launcher=submitit_local --out sweep")
    (worker,) = hanging_workers(1)
    worker.parent().send_signal(signal.SIGUSR2)
    wait_until(lambda: all_gone([worker]))
    Path("hang").unlink()
    finish(process)
    assert "Resuming at generation" in next(Path("sweep/.submitit").rglob("*.err")).read_text()
    evorun(f"train {line} --out single")
    assert outcome("sweep/0") == outcome("single")


def test_jobs_are_unfinished_from_when_their_limit_is_raised_and_it_cannot_be_lowered():
    evorun(f"train -m {SMALL} seed=0,1 stop.generations=4 --out sweep")
    assert "past stop.generations=2" in refused("resume sweep stop.generations=2")
    shutil.rmtree("sweep/1/checkpoints")
    evorun("resume sweep stop.generations=6", code=1)
    assert [summary(f"sweep/{job}")["score"] is None for job in (0, 1)] == [False, True]
