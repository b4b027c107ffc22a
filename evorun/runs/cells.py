"""The archive in a run's checkpoint, and the policy of one of its cells."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from evorun.runs.checkpoints import Checkpoint
from evorun.strategies.archive import Archive
from evorun.support.errors import UsageError

Cell = str | int | Sequence[int]  # its number along each measure, or as the command line has that


def archive_in(checkpoint: Checkpoint) -> Archive:
    if "archive" in checkpoint["learner"]:
        return Archive.restored(checkpoint["learner"]["archive"])
    if (strategy := checkpoint["config"]["strategy"]).get("measures"):
        raise UsageError("That checkpoint holds only one policy, and no archive. Use the last one.")
    raise UsageError(f"Only strategy=map_elites has an archive of cells, and this run has strategy={strategy['name']}.")


def policy_of_cell(checkpoint: Checkpoint, cell: Cell) -> dict[str, Any]:
    archive, text = archive_in(checkpoint), cell if isinstance(cell, str) else ",".join(map(str, np.ravel(cell)))
    words, shape = re.split(r"\s*,\s*|\s+", text.strip(" ()[]")), archive.shape
    is_known = len(words) == len(shape) and all(re.fullmatch("[0-9]{1,9}", word) for word in words)
    if not (is_known and (np.array(place := list(map(int, words))) < shape).all()):
        first, last = (",".join(str(end * (side - 1)) for side in shape) for end in (0, 1))
        raise UsageError(f"There is no cell {text}. This archive's go from {first} to {last}.")
    if (number := np.ravel_multi_index(place, shape)) not in (filled := archive.filled):
        places = np.stack(np.unravel_index(filled, shape), axis=1)
        gaps = places - place if archive.centres is None else archive.centres[filled] - archive.centres[number]
        nearest = places[np.argsort(np.square(gaps).sum(axis=1), kind="stable")[:3]]
        named = " or ".join(",".join(map(str, near)) for near in nearest)
        raise UsageError(
            f"Cell {text} is empty. " + (f"Try {named}." if named else "So are all, until it has trained.")
        )
    return {**checkpoint["learner"]["policy"], "parameters": torch.tensor(archive.elites.parameters[number])}
