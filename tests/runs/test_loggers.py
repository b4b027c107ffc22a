"""Loggers get every row once, and can never reach training. tests/trackers has MLflow and W&B."""

import json
from pathlib import Path

import pytest
from helpers import SMALL, evorun, example, outcome, refused, rows, summary
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from evorun.loggers import trackers

TRAIN = f"train {SMALL} checkpoint.every_seconds=0"
AILING = """
import os, time
from pathlib import Path
from evorun.loggers import Logger

class Fails(Logger):
    def log(self, rows):
        if Path("broken").exists():
            raise ConnectionError("no\\nroute")
        Path("got").write_text(str(len(rows)))

class Stalls(Logger):
    def log(self, rows):
        time.sleep(1e6)

class Crashes(Logger):
    def log(self, rows):
        os._exit(3)
"""


def test_tensorboard_has_each_generation_once_across_a_resume():
    evorun(f"{TRAIN} tensorboard=true stop.generations=4 --out run")
    Path("run/checkpoints/generation-000004.pt").unlink()
    evorun("resume run stop.generations=6")
    Path("run/loggers/tensorboard.json").unlink()  # as in a released run
    evorun("resume run stop.generations=7 tensorboard=false loggers=[tensorboard]")
    events = EventAccumulator("run/tensorboard").Reload()
    assert [point.step for point in events.Scalars("return_mean")] == [1, 2, 3, 4, 5, 6, 7]
    assert [point.value for point in events.Scalars("return_mean")] == pytest.approx(
        [r["return_mean"] for r in rows("run")]
    )
    assert events.Scalars("score")[-1].value == pytest.approx(summary("run")["score"])


def test_the_example_logger_gets_each_row_once_and_needs_trust_only_to_resume(monkeypatch, tmp_path):
    Path("my_logger.py").write_text(example("docs/trackers.md"))
    evorun(f"{TRAIN} loggers=[my_logger.Returns] name=mine stop.generations=3 --out run")
    Path("run/checkpoints/generation-000003.pt").unlink()
    evorun("resume run stop.generations=5")
    lines = [line.split() for line in Path("run/returns.txt").read_text().splitlines()]
    assert [json.loads(value) for key, value in lines if key.isdecimal()] == [row["return_mean"] for row in rows("run")]
    assert lines[-1] == ["mine", str(summary("run")["score"])]

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "someone else"))
    monkeypatch.setattr("evorun.runs.trust._accepted", set())
    evorun("eval run --episodes 1")
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("loggers:\n", "loggers:\n- wandb\n"))
    assert all(
        words in refused("resume run stop.generations=6") for words in ("my_logger.Returns", "the tracker wandb")
    )
    evorun("resume run stop.generations=6 loggers=[]")


def test_a_logger_that_fails_stalls_or_crashes_changes_nothing_and_can_catch_up(monkeypatch):
    monkeypatch.setattr(trackers, "PATIENCE_SECONDS", 3)
    Path("ailing.py").write_text(AILING)
    Path("broken").touch()
    said = evorun(f"{TRAIN} loggers=[ailing.Fails,ailing.Stalls,ailing.Crashes] stop.generations=4 --out run").stderr
    for words in ("Fails failed (ConnectionError: no route)", "Stalls did not finish", "Crashes crashed"):
        assert said.count(words) == 1
    evorun(f"{TRAIN} stop.generations=4 --out plain")
    assert outcome("run") == outcome("plain")
    Path("broken").unlink()
    evorun("resume run loggers=[ailing.Fails]")
    assert Path("got").read_text() == "4"


@pytest.mark.parametrize(
    ("name", "words"), [("wanb", "Did you mean wandb"), ("no.Such", "Cannot import"), ("pathlib.Path", "subclass")]
)
def test_a_wrong_logger_is_refused(name, words):
    assert words in refused(f"{TRAIN} loggers=[{name}]")
