"""The process of one logger, which follows a run's files. Its recipe comes on stdin, and the end of that ends the run.

Each line on stdout is a sign of life: empty, or a failure in words.
"""

import contextlib
import json
import os
import pickle
import pkgutil
import re
import select
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from evorun.compute.processes import give_way
from evorun.loggers.base import Logger, Tracked
from evorun.support.errors import UsageError
from evorun.support.files import write_atomically
from evorun.support.reading import read_json

_CLASSES = {"mlflow": "mlflow.MLflow", "tensorboard": "tensorboard.TensorBoard", "wandb": "wandb.WandB"}
_BATCH_BYTES, _PAUSE_SECONDS = 100_000, 1.0


def follow(name: str, run: Tracked, has_ended: Callable[[float], bool], show_life: Callable[[], None]) -> None:
    file = run.path / "loggers" / (re.sub(r"\W", "_", name) + ".json")
    with contextlib.suppress(UsageError):
        run.memory.update(read_json(file))

    def remember() -> None:
        file.parent.mkdir(exist_ok=True)
        write_atomically(file, json.dumps(run.memory).encode())
        show_life()

    kind = pkgutil.resolve_name(f"evorun.loggers.{_CLASSES[name]}" if name in _CLASSES else name)
    show_life()
    logger: Logger = kind(run)
    remember()
    with (run.path / "metrics.jsonl").open("rb") as metrics:
        while True:
            is_last_round = has_ended(0)
            for batch in _batches(metrics):
                # Work that is done again after a kill gives the same figures.
                if rows := [row for row in batch if row["generation"] > run.memory.get("generation", 0)]:
                    logger.log(rows)
                    run.memory["generation"] = rows[-1]["generation"]
                    remember()
            if is_last_round:
                break
            has_ended(_PAUSE_SECONDS)
    logger.finish(read_json(Path(run.path, "summary.json")))
    remember()


def _batches(metrics: BinaryIO) -> Iterator[list[dict[str, Any]]]:
    while lines := metrics.readlines(_BATCH_BYTES):
        is_cut = not lines[-1].endswith(b"\n")  # it is being written
        if is_cut:
            metrics.seek(-len(lines.pop()), os.SEEK_CUR)
        yield list(map(json.loads, lines))
        if is_cut:
            return


def main() -> None:
    signs = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    give_way()
    name, run = pickle.load(sys.stdin.buffer)
    try:
        follow(name, run, lambda wait: bool(select.select([0], [], [], wait)[0]), lambda: print(file=signs))
    except Exception as error:
        print(json.dumps(f"{type(error).__name__}: {' '.join(str(error).split())[:500].rstrip('.')}"), file=signs)
    sys.stdout.flush()
    os._exit(0)  # a tracker's threads may never end


if __name__ == "__main__":
    main()
