"""Running evorun and its peers as users do, each in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import evorun

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "docs/examples"
EVORUN = [sys.executable, "-m", "evorun"]
FRESH_SEEDS = range(201, 206)  # presets are tuned on seeds below 100


def output(command: list[Any], **variables: str) -> str:
    # In a scratch folder, because MuJoCo writes its log into the current one.
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, cwd=scratch, env={**os.environ, **variables}
        )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return done.stdout


def peer(script: str, *arguments: object, **variables: str) -> dict[str, Any]:
    """A peer's script ends by printing one JSON object."""
    command = [ROOT / ".venv-peers/bin/python", ROOT / "benchmarks/peers" / script, *arguments]
    started = time.perf_counter()
    result = json.loads(output(command, **{"JAX_PLATFORMS": "cpu", **variables}).splitlines()[-1])
    return {**result, "process_seconds": time.perf_counter() - started}


@dataclass
class Run:
    folder: Path
    process_seconds: float

    @property
    def summary(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "summary.json").read_text()))

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.folder / "metrics.jsonl").read_text().splitlines()]

    @property
    def steps_per_second(self) -> float:
        """Of the whole loop: noise, episodes, update, validation, logging and checkpoints."""
        return float(self.summary["env_steps"] / self.summary["seconds"])

    def seconds_until(self, metric: str, goal: float) -> str:
        return next((f"{row['seconds']:.0f}" for row in self.rows if (row.get(metric) or -np.inf) >= goal), "never")

    def resumed(self, *overrides: str) -> "Run":
        output([*EVORUN, "resume", self.folder, *overrides])
        return self

    def returns(self, backend: Any = "gymnasium") -> NDArray[np.float64]:
        """Of the best policy, in the 100 episodes of `evorun eval`."""
        return evorun.evaluate(self.folder, backend=backend).returns


@contextmanager
def trained(*overrides: str, through: Sequence[object] = ()) -> Iterator[Run]:
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        output([*through, *EVORUN, "train", *overrides, "--out", Path(scratch, "run")])
        yield Run(Path(scratch, "run"), time.perf_counter() - started)


def sweep(*overrides: str) -> list[dict[str, Any]]:
    """The jobs' summaries. They run side by side, one a core."""
    with tempfile.TemporaryDirectory() as scratch:
        output([*EVORUN, "train", "-m", *overrides, "hydra/launcher=joblib", "--out", scratch])
        files = sorted(Path(scratch).glob("*/summary.json"), key=lambda file: int(file.parent.name))
        return [json.loads(file.read_text()) for file in files]


def training_speed(*overrides: str) -> float:
    with trained("eval.score_episodes=1", *overrides) as run:
        return run.steps_per_second


def header(*titles: str) -> None:
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
