import ctypes
import errno
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    EVOLUTION,
    OPTIMIZERS,
    SMALL,
    TOY,
    all_gone,
    bits,
    evorun,
    finish,
    hang_after_three_rows,
    hanging_workers,
    launch,
    outcome,
    refused,
    rows,
    summary,
    wait_for_rows,
    wait_until,
)

from evorun import load_policy
from evorun.compute import interrupts
from evorun.compute.interrupts import Interrupted
from evorun.learners.evolution import EvolutionLearner
from evorun.rollouts.compiled import CompiledRollouts
from evorun.runs import checkpoints
from evorun.support.errors import UsageError

METHODS = [
    *(f"strategy={name}" for name in EVOLUTION),
    *(f"optimizer={name}" for name in OPTIMIZERS if name != "ranger"),
    "optimizer.swa=true strategy.noise=table schedule.lr.shape=cosine schedule.sigma.shape=linear",
    "strategy=cma_es strategy.separable=true",
    "backend=gymnasium env.max_steps=10",
]
TRAIN_TOY = f"train {TOY} env.id=toy_envs:Toy-v0"


def test_every_method_resumes_bit_for_bit_in_a_new_process_with_other_workers():
    Path("parts").mkdir()
    for number, method in enumerate(METHODS):
        evorun(f"train {SMALL} {method} workers=1 stop.generations=20 --out whole/{number}")
        evorun(f"train {SMALL} {method} workers=2 stop.generations=9 --out parts/{number}")
    Path("parts/sweep.json").touch()  # one process for all
    Path("parts").rename("moved")
    finish(launch("resume moved workers=3 stop.generations=20"))
    for number, method in enumerate(METHODS):
        assert outcome(f"moved/{number}") == outcome(f"whole/{number}"), method


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_and_a_resume_change_no_bit(number, code):
    every = 0 if number == signal.SIGKILL else 1000  # with 0, most kills land within a save
    process = launch(f"train {SMALL} stop.generations=1e9 checkpoint.every_seconds={every} --out run")
    wait_for_rows("run", 15)
    process.send_signal(number)
    finish(process, code)
    done = checkpoints.latest(Path("run/checkpoints"))["progress"]["generation"]
    assert abs(done - len(rows("run"))) <= 1
    assert summary("run")["status"] == ("running" if number == signal.SIGKILL else "interrupted")
    evorun(f"resume run stop.generations={done + 10}")
    evorun(f"train {SMALL} stop.generations={done + 10} --out whole")
    assert outcome("run") == outcome("whole")


def test_an_interruption_in_validation_loses_nothing(monkeypatch):
    evorun(f"train {SMALL} stop.generations=4 --out whole")
    results = [lambda learner, validate=EvolutionLearner.validate: validate(learner)] * 2

    def validate_twice(learner):
        if not results:
            raise Interrupted(signal.SIGINT)
        return results.pop()(learner)

    with monkeypatch.context() as patch:
        patch.setattr(EvolutionLearner, "validate", validate_twice)
        evorun(f"train {SMALL} stop.generations=4 --out run", code=130)
    evorun("resume run")
    assert outcome("run") == outcome("whole")


def test_a_signal_that_a_library_turns_into_an_error_still_interrupts(monkeypatch):
    def play(*_):
        try:
            signal.raise_signal(signal.SIGINT)
        except BaseException as error:
            raise ctypes.ArgumentError from error

    monkeypatch.setattr(interrupts._state, "received", None)  # so that later tests do not inherit the signal
    monkeypatch.setattr(CompiledRollouts, "play", play)
    evorun(f"train {SMALL} --out run", code=130)
    assert summary("run")["status"] == "interrupted"


def damage(file):
    content = bytearray(Path(file).read_bytes())
    content[len(content) // 4] ^= 1
    Path(file).write_bytes(content)


def test_damaged_checkpoints_are_named_and_others_used():
    evorun(f"train {SMALL} stop.generations=12 --out whole")
    evorun(f"train {SMALL} stop.generations=6 checkpoint.every_seconds=0 --out run")
    best = load_policy("run").parameters
    damage("run/checkpoints/best.pt")
    assert np.array_equal(load_policy("run").parameters, best)
    damage("run/checkpoints/generation-000006.pt")
    os.truncate("run/checkpoints/generation-000005.pt", 100)
    errors = evorun("resume run stop.generations=12").stderr
    assert "generation-000006.pt is damaged" in errors
    assert "Resuming at generation 4" in errors
    assert outcome("run") == outcome("whole")

    for file in Path("run/checkpoints").iterdir():
        damage(file)
    assert "No usable checkpoint" in refused("resume run stop.generations=20")
    shutil.rmtree("run/checkpoints")
    assert "gone" in refused("resume run stop.generations=20")
    assert len(rows("run")) == 12


def test_no_flipped_bit_is_ever_loaded():
    evorun(f"train {SMALL} stop.generations=2 --out run")
    file = Path("run/checkpoints/best.pt")
    content, expected, caught = file.read_bytes(), bits(checkpoints.read(file)), 0
    for bit in np.random.default_rng(0).integers(8 * len(content), size=400):
        flipped = bytearray(content)
        flipped[bit // 8] ^= 1 << bit % 8
        file.write_bytes(flipped)
        try:
            assert bits(checkpoints.read(file)) == expected  # the bit was padding
        except checkpoints.Damaged:
            caught += 1
    assert caught > 200


def test_a_later_format_is_refused_not_skipped():
    checkpoints.write(Path("best.pt"), {"format_version": checkpoints.FORMAT_VERSION + 1})
    with pytest.raises(UsageError, match="Upgrade"):
        checkpoints.latest(Path())


def test_a_full_disk_leaves_earlier_checkpoints_whole(monkeypatch):
    evorun(f"train {SMALL} stop.generations=8 --out whole")
    real_sync = os.fsync

    def sync(descriptor):
        if list(Path("run/checkpoints").glob(".generation-000004*")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real_sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        result = evorun(f"train {SMALL} stop.generations=8 checkpoint.every_seconds=0 --out run", code=1)
    assert "No space left" in result.stderr
    assert not list(Path("run/checkpoints").glob(".*"))
    assert "Resuming at generation 3" in evorun("resume run").stderr
    assert outcome("run") == outcome("whole")


def test_an_override_takes_effect_or_is_refused_by_name():
    evorun(f"train {SMALL} stop.generations=4 --out run")
    before = outcome("run")
    for override in ("seed=1", "optimizer.lr=1", "strategy=ga", "env.kwargs.g=1", "stop.generations=2", "worker=2"):
        assert override.split("=")[0] in refused(f"resume run {override}")
    assert "already reached" in evorun("resume run").stderr
    config = Path("run/config.yaml")
    text = config.read_text()
    config.write_text(text.replace("seed: 0", "seed: 1"))
    assert "seed" in refused("resume run")
    assert outcome("run") == before

    config.write_text(text)
    evorun("resume run stop.steps=76800 stop.seconds=1000")
    assert len(rows("run")) == 6
    refused("resume run stop.seconds=null")  # which leaves stop.steps in place, and that is reached
    assert "steps: 76800" in config.read_text()


@pytest.mark.usefixtures("own_envs")
class TestWorkerTrouble:
    def stuck_run(self):
        hang_after_three_rows("run")
        process = launch(f"{TRAIN_TOY} workers=2 stop.generations=1e9 --out run")
        workers = hanging_workers(2)
        assert set(workers) == set(process.children(recursive=True))
        return process, workers

    def assert_resumes_exactly(self):
        done = summary("run")["generations"]
        assert done >= 3
        assert f"Resuming at generation {done:,}" in evorun(f"resume run stop.generations={done + 3}").stderr
        evorun(f"{TRAIN_TOY} stop.generations={done + 3} --out whole")
        assert outcome("run") == outcome("whole")

    def test_an_exception_shows_its_traceback(self):
        process = launch(f"{TRAIN_TOY} stop.generations=1e9 --out run")
        wait_for_rows("run", 3)
        Path("raise").touch()
        errors = finish(process, 1)
        assert 'toy_envs.py", line' in errors
        assert "ZeroDivisionError: the toy broke" in errors
        Path("raise").unlink()
        self.assert_resumes_exactly()

    @pytest.mark.parametrize("victim", ["worker", "parent"])
    def test_a_killed_worker_or_ctrl_c_ends_a_stuck_run(self, victim):
        process, workers = self.stuck_run()
        if victim == "worker":
            workers[0].kill()
            assert "killed by signal 9" in finish(process, 1)
        else:
            process.send_signal(signal.SIGINT)
            finish(process, 130)
        assert all_gone(workers)
        Path("hang").unlink()
        self.assert_resumes_exactly()

    def test_a_run_has_one_writer_and_leaves_no_orphans_when_killed(self):
        process, workers = self.stuck_run()
        assert "Another process" in refused("resume run")
        assert "running" in evorun("list .").stdout
        process.kill()
        wait_until(lambda: all_gone(workers))
        assert "killed" in evorun("list .").stdout
