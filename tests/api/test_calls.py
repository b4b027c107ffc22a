"""The commands from Python."""

import gc
import json
import logging
import os
import random
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import ROOT, SMALL, evorun, finish, launch, outcome, rows, summary
from threadpoolctl import threadpool_info

import evorun as api

SETTINGS = [*SMALL.split(), "stop.generations=6"]


def names_in(run):
    return {path.relative_to(run) for path in Path(run).rglob("*")}


def test_the_folders_and_bits_are_those_of_the_commands():
    seen = []
    run = api.train([*SETTINGS, "policy.whiten=true", "stop.generations=3"], out="ours", callback=seen.append)
    assert (run.path, run.metrics, run.score) == (Path("ours"), seen, summary("ours")["score"])
    run = api.resume(run, "stop.generations=6")
    finish(launch(f"train {SMALL} policy.whiten=true stop.generations=3 --out theirs"))
    evorun("resume theirs stop.generations=6")
    assert (outcome("ours"), names_in("ours"), run.metrics) == (outcome("theirs"), names_in("theirs"), rows("ours"))
    assert Path("ours/config.yaml").read_text() == Path("theirs/config.yaml").read_text()
    played = json.loads(evorun("eval theirs +env.kwargs.g=12 --episodes 3 --json").stdout)
    result = api.evaluate("ours", ["+env.kwargs.g=12"], episodes=3)
    assert (result.mean, result.returns.tolist()) == (played["mean"], played["returns"])


def test_a_live_run_can_be_evaluated_long_before_its_next_checkpoint(monkeypatch):
    monkeypatch.setattr("evorun.runs.loop._BEST_SECONDS", 0)
    seen = []
    api.train(SETTINGS, "run", lambda row: row["generation"] == 2 and seen.append(api.evaluate("run", episodes=1)))
    assert seen[0].generation <= 1


def stop_by_raising(row):
    if row["generation"] == 3:
        raise StopIteration


@pytest.mark.parametrize("callback", [lambda row: row["generation"] == 3 or row["env_steps"], stop_by_raising])
def test_a_callback_finishes_a_run_which_can_go_on_exactly(callback):
    run = api.train(SETTINGS, "run", callback)
    assert (len(run.metrics), run.summary["status"], run.summary["stopped_by"]) == (3, "finished", "callback")
    whole = api.train(SETTINGS)
    assert [group["scores"] for group in json.loads(evorun("compare run runs --json").stdout)] == [
        [run.score],
        [whole.score],
    ]
    assert outcome(api.resume(run)) == outcome(whole)


@pytest.mark.parametrize(
    ("act", "raised", "status"),
    [
        (lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt, "interrupted"),
        (lambda: Path("no/such").touch(), FileNotFoundError, "failed"),
    ],
)
def test_ctrl_c_or_a_failing_callback_saves_and_is_raised(act, raised, status):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(raised):
        api.train(SETTINGS, "run", lambda row: row["generation"] == 3 and act())
    assert (summary("run")["status"], summary("run")["generations"]) == (status, 3)
    assert outcome(api.resume("run")) == outcome(api.train(SETTINGS))


def test_sigterm_saves_and_then_ends_the_process_as_it_would_have():
    script = f"import evorun, signal; evorun.train({SETTINGS}, 'run', lambda row: signal.raise_signal(15))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGTERM
    assert summary("run")["status"] == "interrupted"


def process_state():
    import mujoco

    loggers = [(each.level, [*each.handlers], each.propagate) for each in map(logging.getLogger, ("", "evorun"))]
    return (
        [signal.getsignal(number) for number in signal.valid_signals()],
        signal.pthread_sigmask(signal.SIG_BLOCK, ()),
        (torch.get_num_threads(), threadpool_info(), gc.get_threshold(), dict(os.environ)),
        (loggers, logging.root.manager.disable, mujoco.get_mju_user_warning(), sys.stdout, sys.stderr),
        (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
    )


def test_calls_leave_the_process_as_it_was_and_print_nothing():
    """In a new process, where nothing has been left behind already."""
    script = "import test_calls; test_calls.make_calls_and_compare()"
    path = os.pathsep.join([str(ROOT / "tests/api"), str(ROOT / "tests")])
    done = subprocess.run(
        [sys.executable, "-c", script], env={**os.environ, "PYTHONPATH": path}, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def make_calls_and_compare():
    torch.set_num_threads(2)
    shutil.copy(ROOT / "docs/examples/quadrotor.py", ".")
    own = "env=gym env.id=quadrotor:Quadrotor-v0 policy.hidden=[16] stop.generations=1 eval.score_episodes=1"
    brief = (
        "env=hopper backend=gymnasium strategy.population=2 eval.episodes=1 eval.score_episodes=1 stop.generations=1"
    )
    gym.make("Hopper-v5"), api.train, process_state()  # libraries change things as they are imported
    before = process_state()
    for settings in (SETTINGS, brief, own):
        api.evaluate(api.train(settings), episodes=1)
    with pytest.raises(ValueError, match=r"strategy\.sigma"):
        api.train(["strategy.sigma=-1"])
    assert process_state() == before


def test_a_run_beside_a_thread_that_draws_random_numbers_disturbs_neither():
    settings, drawn = [*SETTINGS, "policy=lstm", "policy.units=4", "env.max_steps=10"], []
    torch.manual_seed(0), np.random.seed(0)
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(api.train, settings)
        while not wait([training], 1e-4).done:
            drawn.append((torch.rand(1).item(), np.random.rand()))
    torch.manual_seed(0), np.random.seed(0)
    assert drawn == [(torch.rand(1).item(), np.random.rand()) for _ in drawn]
    assert outcome(training.result()) == outcome(api.train(settings))


def test_two_threads_train_at_once_to_the_same_bits():
    torch.set_num_threads(2)
    jobs = [[*SETTINGS, f"seed={seed}", "strategy=cma_es"] for seed in range(2)]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(api.train, jobs))
    assert list(map(outcome, together)) == [outcome(api.train(job)) for job in jobs]
    assert torch.get_num_threads() == 2


def test_what_lives_only_in_a_notebook_is_refused_with_the_fix(monkeypatch):
    monkeypatch.setitem(
        gym.registry, "Local-v0", gym.envs.registration.EnvSpec("Local-v0", lambda: gym.make("Pendulum-v1").unwrapped)
    )
    for overrides, words in (
        ("env=gym env.id=Local-v0", "Register it in a module"),
        ("policy=custom policy._target_=__main__.Net", "Move it into a module"),
        ({"seed": 1}, "as on the command line"),
        (5, "as on the command line"),
        ("seed=1,2", "several values"),
    ):
        with pytest.raises(ValueError, match=words):
            api.train(overrides)
    assert not Path("runs").exists()
