"""Training speed with each logger, over that with none: medians of three alternating rounds of five seconds."""

import os
import sys
from statistics import median

from benchmarks.harness import ROOT, header, row, trained

LOGGERS, ROUNDS = ("", "tensorboard", "mlflow", "wandb"), 3
ISOLATED = (sys.executable, ROOT / "tests/cluster/isolated.py")  # from the network


def main() -> None:
    os.environ["WANDB_MODE"] = "offline"
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    header("Task", "Rows a second", *(f"`{name}`" for name in LOGGERS[1:]))
    for env in ("hopper", "pendulum"):
        speeds, waits = {name: list[float]() for name in LOGGERS}, {name: list[float]() for name in LOGGERS}
        for _ in range(ROUNDS):
            for name in LOGGERS:
                with trained(
                    f"env={env}", "stop.seconds=5", "eval.score_episodes=1", f"loggers=[{name}]", through=ISOLATED
                ) as run:
                    speeds[name].append(run.steps_per_second)
                    waits[name].append(run.process_seconds)
                    rate = run.summary["generations"] / run.summary["seconds"]
        shares = (median(speeds[name]) / median(speeds[""]) for name in LOGGERS[1:])
        longer = (median(waits[name]) - median(waits[""]) for name in LOGGERS[1:])
        row(
            env,
            f"{rate:,.0f}",
            *(f"{share:.0%}; ends {wait:.1f} s later" for share, wait in zip(shares, longer, strict=True)),
        )
