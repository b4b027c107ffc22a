import json
import socket
from pathlib import Path

import pytest
from helpers import SMALL, evorun, outcome, rows, summary

from evorun.loggers import trackers

TRAIN = f"train {SMALL} checkpoint.every_seconds=0 name=mine tags=[paper,50%] stop.generations=4"


def train_and_go_on_from_elsewhere(logger, monkeypatch):
    said = evorun(f"{TRAIN} loggers=[{logger}] --out run").stderr
    Path("run/checkpoints/generation-000004.pt").unlink()  # as after a kill
    Path("elsewhere").mkdir()
    with monkeypatch.context() as moved:
        moved.chdir("elsewhere")
        said += evorun("resume ../run stop.generations=7").stderr
    assert "The run is not affected" not in said


def test_mlflow_has_one_run_with_the_config_the_rows_and_the_score(monkeypatch):
    from mlflow import MlflowClient

    train_and_go_on_from_elsewhere("mlflow", monkeypatch)
    client = MlflowClient(f"sqlite:///{Path('mlflow.db').absolute()}")
    (run,) = client.search_runs([client.get_experiment_by_name("evorun").experiment_id])
    assert (run.info.run_name, run.info.status, run.data.metrics["score"]) == (
        "mine",
        "FINISHED",
        summary("run")["score"],
    )
    assert (run.data.params["env.id"], run.data.params["policy.hidden"]) == ("Pendulum-v1", "[32]")
    assert (run.data.params["stop.generations"], run.data.tags["stop.generations"], "paper" in run.data.tags) == (
        "4",
        "7",
        True,
    )
    history = sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, "return_mean"))
    assert history == [(row["generation"], row["return_mean"]) for row in rows("run")]


def wandb_records(file):
    """Its log is LevelDB's: blocks of 32 kB, with a header of seven bytes before each piece of a record."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, pieces = file.read_bytes(), 7, b""
    while at + 7 <= len(content):
        length, kind = int.from_bytes(content[at + 4 : at + 6], "little"), content[at + 6]
        pieces, at = pieces + content[at + 7 : at + 7 + length], at + 7 + length
        at += -at % 32768 if -at % 32768 < 7 else 0
        if kind in (1, 4):
            yield Record.FromString(pieces)
            pieces = b""


def values(items):
    return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}


def test_wandb_has_one_run_with_the_config_the_rows_and_the_score(monkeypatch):
    train_and_go_on_from_elsewhere("wandb", monkeypatch)
    records = [record for file in sorted(Path("run/wandb").glob("offline-*/*.wandb")) for record in wandb_records(file)]
    runs = [record.run for record in records if record.HasField("run")]
    assert len(runs) == 2
    assert {(run.run_id, run.display_name, *run.tags) for run in runs} == {(runs[0].run_id, "mine", "paper", "50%")}
    assert values(runs[0].config.update)["env"]["id"] == "Pendulum-v1"
    history = [values(record.history.item) for record in records if record.HasField("history")]
    assert [(row["_step"], row["return_mean"]) for row in history] == [
        (r["generation"], r["return_mean"]) for r in rows("run")
    ]
    results = [values(record.summary.update) for record in records if record.HasField("summary")]
    assert [result["score"] for result in results if "score" in result][-1] == summary("run")["score"]


@pytest.mark.parametrize("logger", ["mlflow", "wandb"])
def test_a_server_that_never_answers_changes_nothing(logger, monkeypatch):
    monkeypatch.setattr(trackers, "PATIENCE_SECONDS", 10)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for name in ("MLFLOW_TRACKING_URI", "WANDB_BASE_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("WANDB_MODE", "online")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        assert "The run is not affected" in evorun(f"{TRAIN} loggers=[{logger}] --out run").stderr
        silent.settimeout(0)
        silent.accept()[0].close()  # it got as far as calling
    evorun(f"{TRAIN} --out plain")
    assert outcome("run") == outcome("plain")
