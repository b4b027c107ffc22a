"""Whatever ends a run saves it, nothing outlives it, and what it leaves can be gone on from."""

import contextlib
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from helpers import (
    ROOT,
    SMALL,
    TOY,
    all_gone,
    evorun,
    finish,
    hanging_workers,
    launch,
    outcome,
    rows,
    summary,
    wait_for_rows,
    wait_until,
)

from evorun.compute import interrupts
from evorun.optim import ranger
from evorun.runs import checkpoints, folder

ECHO = f"train {TOY} env.id=habit_envs:Echo-v0 workers=1"
SELF_PLAY = (
    "train env=tic_tac_toe env.opponent=random policy.hidden=[8] strategy.games=2 strategy.simulations=4 workers=1 "
    "strategy.match_simulations=2 eval.episodes=1 eval.score_episodes=1"
)
OWN_STRATEGY = """
import pathlib
import numpy as np
from evorun.strategies import GA


class Own(GA):
    def __init__(self, model, population=8, keeps="numbers"):
        super().__init__(model, population, seed=0)
        self.sigma, self.history, self.keeps, self.extra = np.float32(0.1), np.zeros((2, 3), np.int16), keeps, None

    def _learn(self, fitness):
        self.history += 1
        self.sigma = self.sigma * np.float32(0.9) / self.history[0, 0]
        self.extra = {"numbers": [np.bool_(True)], "set": {1}, "keys": {np.int64(1): 1}}[self.keeps]
        if self.generation == 3 and pathlib.Path("raise").exists():
            raise ZeroDivisionError
        super()._learn(fitness)

    def state_dict(self):
        return {**super().state_dict(), "history": self.history, "extra": self.extra}

    def load_state_dict(self, state):
        super().load_state_dict(state)
        self.history, self.extra = state["history"], state["extra"]
"""


@pytest.fixture(autouse=True)
def _own_code(monkeypatch):
    shutil.copy(ROOT / "tests/data/habit_envs.py", ".")
    Path("own_strategy.py").write_text(OWN_STRATEGY)
    monkeypatch.setattr(interrupts._state, "received", None)  # so that later tests do not inherit a signal


def saved_generation(run="run"):
    return checkpoints.latest(Path(run, "checkpoints"))["progress"]["generation"]


def test_a_closed_pipe_and_an_ignored_hangup_do_not_stop_training():
    process = launch(
        f"{ECHO} +env.kwargs.habit=chatty stop.generations=1e9 --out run",
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),  # as nohup does
    )
    process.stderr.readline()
    process.stderr.close()
    wait_for_rows("run", 2)
    process.send_signal(signal.SIGHUP)
    wait_for_rows("run", len(rows("run")) + 5)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert saved_generation() >= len(rows("run")) >= 7


def test_a_lost_terminal_saves_the_run():
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "evorun", *f"train {SMALL} stop.generations=1e9 --out run".split()]
    with subprocess.Popen(command, preexec_fn=lambda: os.login_tty(theirs)) as process:
        try:
            os.close(theirs)
            while b"steps/s" not in os.read(ours, 10_000):
                pass
            os.close(ours)
            assert process.wait(60) == 128 + signal.SIGHUP
        finally:
            process.kill()
    assert summary("run")["status"] == "interrupted"
    assert saved_generation() >= len(rows("run")) > 0


@pytest.mark.parametrize("module", ["typer", "torch"])
def test_ctrl_c_during_start_up_is_quiet(module):
    Path("sitecustomize.py").write_text(
        "import signal, sys\n"
        f"sys.addaudithook(lambda event, what: event == 'import' and what[0] == '{module}' and signal.raise_signal(2))"
    )
    assert finish(launch("train --out run", env={**os.environ, "PYTHONPATH": "."}), 130) == ""


def test_a_signal_while_self_play_swaps_weights_saves(monkeypatch):
    line = f"{SELF_PLAY} optimizer.swa=true stop.generations=2"
    evorun(f"{line} --out whole")

    def assign(values, real=ranger._assign):
        if values:
            signal.raise_signal(signal.SIGINT)
        real(values)

    with monkeypatch.context() as patch:
        patch.setattr(ranger, "_assign", assign)
        evorun(f"{line} --out run", code=130)
    assert saved_generation() == 1
    interrupts._state.received = None
    evorun("resume run")
    assert outcome("run") == outcome("whole")


def test_numpy_state_is_saved_even_when_the_strategy_fails_halfway():
    line = f"train {SMALL} strategy=custom strategy._target_=own_strategy.Own stop.generations=6"
    evorun(f"{line} --out whole")
    Path("raise").touch()
    with pytest.raises(ZeroDivisionError):
        evorun(f"{line} --out run")
    state = checkpoints.latest(Path("run/checkpoints"))["learner"]["strategy"]
    assert (state["generation"], type(state["sigma"]), state["history"].tolist()) == (3, np.float32, [[3] * 3] * 2)
    Path("raise").unlink()
    evorun("resume run")
    assert outcome("run") == outcome("whole")
    for keeps, words in (("set", "strategy.extra is a set"), ("keys", "a key of strategy.extra is a int64")):
        assert words in evorun(f"{line} +strategy.keeps={keeps} stop.generations=1e9", code=2).stderr


@pytest.mark.parametrize(
    "error",
    [MemoryError(), OSError(errno.EIO, "I/O error"), RuntimeError("DefaultCPUAllocator: can't allocate memory")],
)
def test_only_damage_counts_as_damage(error, monkeypatch):
    evorun(f"train {SMALL} stop.generations=3 checkpoint.every_seconds=0 --out run")
    before, failures = outcome("run"), [error]

    def load(*arguments, real=torch.load, **options):
        if failures:
            raise failures.pop()
        return real(*arguments, **options)

    monkeypatch.setattr(torch, "load", load)
    assert "may be whole" in evorun("resume run stop.generations=4", code=1).stderr
    assert outcome("run") == before


@pytest.mark.parametrize(("sweep", "writes"), [("", 0), ("", 1), ("-m seed=0,1,2", 3), ("-m seed=0,1,2", 4)])
def test_after_a_failed_set_up_train_or_resume_works(sweep, writes, monkeypatch):
    line, left = f"train {sweep} {SMALL} stop.generations=2", iter(range(writes))

    def write(path, content, real=folder.write_atomically):
        if next(left, None) is None:
            path.with_name(f".{path.name}.1.partial").touch()
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(folder, "write_atomically", write)
        evorun(f"{line} --out run", code=1)
    again = evorun(f"{line} --out run", code=None)
    if again.exit_code:
        assert "evorun resume" in again.stderr
        evorun("resume run")
    assert summary("run/2" if sweep else "run")["status"] == "finished"
    assert not list(Path("run").rglob("*.partial"))


@pytest.mark.parametrize(
    ("edit", "missing"),
    [
        (lambda lines: [*lines[:2], "\n", *lines[2:]], []),
        (lambda lines: ["\ufeff", *(line.replace("\n", "\r\n") for line in lines), lines[1]], []),
        (lambda lines: [*lines[:3], lines[3].strip()], []),
        (lambda lines: [*lines[:2], lines[2][:20]], [3, 4]),
        (lambda lines: [lines[0], "\0\0\n", *lines[2:]], [2]),
        (None, [1, 2, 3, 4]),
    ],
    ids=["blank", "windows", "no_end", "cut", "spoilt", "deleted"],
)
def test_no_good_row_is_lost_or_doubled_and_a_gap_is_reported(edit, missing):
    evorun(f"train {SMALL} stop.generations=4 --out run")
    file = Path("run/metrics.jsonl")
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(edit(lines))) if edit else file.unlink()
    errors = evorun("resume run stop.generations=6").stderr
    assert rows("run")[:-2] == [json.loads(line) for number, line in enumerate(lines, 1) if number not in missing]
    assert (f"{len(missing)} of its 4 rows are missing" in errors) == bool(missing)


def test_other_versions_are_named_once_and_kept_on_record():
    evorun(f"train {SMALL} stop.generations=2 --out run")
    old = {**summary("run")["versions"], "numpy": "1.0"}
    Path("run/summary.json").write_text(json.dumps({**summary("run"), "versions": old}))
    assert f"numpy 1.0 → {np.__version__}" in evorun("resume run stop.generations=3").stderr
    assert "→" not in evorun("resume run stop.generations=4").stderr
    assert summary("run")["earlier_versions"] == [{"until_generation": 2, "versions": old}]


def test_a_crash_after_a_fork_ends_promptly_without_orphans():
    Path("fork").write_text("and crash")
    assert "killed by signal 6" in evorun(f"{ECHO} --out run", code=1).stderr
    pids = [int(file.name.partition("-")[2]) for file in Path().glob("hanging-*")]
    assert pids
    wait_until(lambda: all_gone([psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]))


@pytest.mark.parametrize("during", ["c_code", "compiling", "self_play"])
def test_children_end_with_a_killed_parent(during):
    if during == "c_code":
        Path("fork").touch()
        process = launch(ECHO)
        hanging_workers(1)
    elif during == "compiling":
        process = launch("train env=walker2d", env={**os.environ, "EVORUN_CACHE": "empty"})
    else:
        process = launch(f"{SELF_PLAY} strategy.match_simulations=1e6")

    def is_at_work(child):
        with contextlib.suppress(psutil.NoSuchProcess):  # libraries run short commands as they are imported
            return child.cpu_times().user > 0.1

    if during != "c_code":  # that worker hangs already, and may have started in less time
        wait_until(lambda: any(map(is_at_work, process.children())))
    children = process.children(recursive=True)
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            child.suspend()  # so that none can end by itself
    process.kill()
    wait_until(lambda: all_gone(children))


def test_a_signal_just_as_a_command_leaves_its_guard_is_quiet():
    script = """
import signal, sys
from evorun.__main__ import main

def on_leaving(frame, event, _):
    if event == "call" and frame.f_code.co_name == "__exit__" and frame.f_back.f_code.co_name == "list_runs":
        signal.raise_signal(signal.SIGTERM)

sys.settrace(on_leaving)
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "list"], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (143, False)
