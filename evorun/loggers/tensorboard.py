"""TensorBoard's event files, in the run's folder."""

import time
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from evorun.loggers.base import Logger, Tracked, numbers, results


class TensorBoard(Logger):
    """Its step is the generation."""

    def __init__(self, run: Tracked) -> None:
        super().__init__(run)
        if not (folder := run.path / "tensorboard").exists():
            run.memory.clear()
        self._writer = EventFileWriter(str(folder), max_queue_size=1000)
        self._add(
            run.memory.get("generation", 0) + 1, session_log=SessionLog(status=SessionLog.START)
        )  # drops later ones

    def _add(self, step: int, **content: Any) -> None:
        self._writer.add_event(Event(step=step, wall_time=time.time(), **content))

    def _add_numbers(self, step: int, values: dict[str, Any]) -> None:
        points = [
            Summary.Value(tag=name, simple_value=value) for name, value in numbers(values) if name != "generation"
        ]
        self._add(step, summary=Summary(value=points))

    def log(self, rows: list[dict[str, Any]]) -> None:
        for row in rows:
            self._add_numbers(row["generation"], row)
        self._writer.flush()

    def finish(self, summary: dict[str, Any]) -> None:
        self._add_numbers(summary.get("generations", 0), results(summary))
        self._writer.close()
