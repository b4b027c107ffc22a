"""A copy of a run's metrics for TensorBoard."""

from pathlib import Path
from typing import Any


class TensorBoardLog:
    """Its step is the generation. Points beyond the checkpoint that a run resumes from are replaced."""

    def __init__(self, folder: Path, generations_done: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder), purge_step=generations_done + 1, max_queue=1000, flush_secs=5)

    def append(self, row: dict[str, Any]) -> None:
        for name, value in row.items():
            if name != "generation" and isinstance(value, int | float):
                self._writer.add_scalar(name, value, row["generation"])

    def sync(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
