"""Weights & Biases. Its own variables, such as `WANDB_PROJECT` and `WANDB_MODE`, say where to."""

import os
import secrets
from typing import Any

import wandb

from evorun.loggers.base import Logger, Tracked, numbers, results

# It gets what is logged, and nothing of the machine, the code or the terminal.
_PRIVATE: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}


class WandB(Logger):
    def __init__(self, run: Tracked) -> None:
        super().__init__(run)
        self._tracked = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "evorun"),
            dir=os.environ.get("WANDB_DIR", run.path),
            id=run.memory.setdefault("id", secrets.token_hex(8)),
            resume="allow",
            name=run.name,
            tags=[tag[:64] for tag in run.tags],
            config=run.config,
            allow_val_change=True,
            settings=wandb.Settings(silent=True, **_PRIVATE),
        )

    def log(self, rows: list[dict[str, Any]]) -> None:
        for row in rows:
            self._tracked.log(dict(numbers(row)), step=row["generation"], commit=True)

    def finish(self, summary: dict[str, Any]) -> None:
        self._tracked.summary.update({**results(summary), "status": summary["status"]})
        self._tracked.finish(exit_code=int(summary["status"] == "failed"))
