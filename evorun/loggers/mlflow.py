"""MLflow, at `MLFLOW_TRACKING_URI` or else in its local store."""

import json
import os
import re
import time
from pathlib import Path
from typing import Any

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, RunTag

from evorun.config.resuming import CHANGEABLE
from evorun.loggers.base import Logger, Tracked, numbers, results
from evorun.support.nested import leaves

_STATUSES = {"finished": "FINISHED", "interrupted": "KILLED"}
_LOCAL = "sqlite:///"


class MLflow(Logger):
    def __init__(self, run: Tracked) -> None:
        super().__init__(run)
        store = os.environ.get("MLFLOW_TRACKING_URI") or self._local_store()
        self._client = MlflowClient(store)
        if not self._is_known():
            run.memory.clear()
            run.memory["id"] = self._client.create_run(self._experiment()).info.run_id
        if store.startswith(_LOCAL):
            run.memory["file"] = str(Path(store.removeprefix(_LOCAL)).absolute())
        self._id, settings = run.memory["id"], {_key(key): _text(value) for key, value in leaves(run.config)}
        self._client.update_run(self._id, "RUNNING", run.name)
        # MLflow refuses to change a parameter, so what a resume has changed becomes a tag.
        first = self._client.get_run(self._id).data.params
        changed = {
            key: value
            for key, value in settings.items()
            if key.startswith(CHANGEABLE) and first.get(key, value) != value
        }
        tags = changed | dict.fromkeys(map(_key, run.tags), "") | {"evorun.folder": str(run.path)}
        params = [Param(key, value) for key, value in settings.items() if key not in first]
        self._client.log_batch(self._id, params=params, tags=[RunTag(*pair) for pair in tags.items()])

    def _local_store(self) -> str:
        """The run's earlier one, wherever it is resumed from. An address is never taken from a run's files."""
        earlier = Path(str(self.run.memory.get("file")))
        return _LOCAL + str(earlier if earlier.is_file() else Path("mlflow.db").absolute())

    def _is_known(self) -> bool:
        try:
            return (
                "id" in self.run.memory and self._client.get_run(self.run.memory["id"]).info.lifecycle_stage == "active"
            )
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False

    def _experiment(self) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "evorun")
        try:
            return str(self._client.create_experiment(name))
        except MlflowException:  # it is there already, perhaps from a job beside this one
            if not (found := self._client.get_experiment_by_name(name)):
                raise
            return str(found.experiment_id)

    def _log_numbers(self, steps: dict[int, dict[str, Any]]) -> None:
        now = int(1000 * time.time())
        points = [Metric(_key(name), value, now, step) for step, row in steps.items() for name, value in numbers(row)]
        self._client.log_batch(self._id, points)

    def log(self, rows: list[dict[str, Any]]) -> None:
        self._log_numbers({row["generation"]: row for row in rows})

    def finish(self, summary: dict[str, Any]) -> None:
        self._log_numbers({summary.get("generations", 0): results(summary)})
        self._client.set_terminated(self._id, _STATUSES.get(summary["status"], "FAILED"))


def _key(name: str) -> str:
    """MLflow takes only names that could be a plain relative path."""
    return "/".join(part if part.strip(".") else "_" for part in re.sub(r"[^\w\-. /]", "_", name).split("/"))[:250]


def _text(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value))[:6000]
