"""Self-play simulations a second on one core, against evorun 0.1.0 with the same network, and mctx with pgx."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.harness import EVORUN, FRESH_SEEDS, ROOT, header, output, peer, row

RELEASED = "9d6ada4"
SIMULATIONS = 32
GAMES = ("env=connect_four", "env=game env.id=mancala", "env=game env.id=hex(board_size=7)")
# The network of 0.1.0, and next to no validation.
COMMON = (
    f"policy=mlp policy.hidden=[128,128] strategy.simulations={SIMULATIONS} env.opponent=random "
    "eval.every=1000 eval.episodes=1 eval.score_episodes=1"
)
PUCT = "strategy.search=puct strategy.lockstep=32"


@contextmanager
def on_one_core() -> Iterator[None]:
    """Processes inherit it. XLA starts its threads as pgx is imported, too early for the peer to do this itself."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def released_source(folder: Path) -> str:
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASED], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    (folder / "evorun/conf").symlink_to("../conf")
    return str(folder)


def speed(settings: str, start: Path, **variables: str) -> float:
    """Of the second generation of a run that takes one gradient step in each."""
    with tempfile.TemporaryDirectory() as folder:
        line = f"{settings} {COMMON} workers=1 strategy.reuse=1e-6 optimizer.lr=1e-9 stop.generations=2"
        output([*EVORUN, "train", *line.split(), f"init_from={start}", "--out", folder], **variables)
        first, second = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines())
    return float(second["simulations"] / (second["seconds"] - first["seconds"]))


def main() -> None:
    header("Game", "0.1.0", "Gumbel (the default)", "PUCT", "mctx with pgx")
    with tempfile.TemporaryDirectory() as scratch, on_one_core():
        released = released_source(Path(scratch))
        for number, game in enumerate(GAMES):
            start, brief = Path(scratch, f"start-{number}"), "strategy.games=128 stop.generations=2"
            output([*EVORUN, "train", *f"{game} {COMMON} {brief}".split(), "--out", start], PYTHONPATH=released)
            rounds = [
                [
                    speed(f"{game} seed={seed} strategy.games=96", start, PYTHONPATH=released),
                    *(speed(f"{game} seed={seed} strategy.games=512 {search}", start) for search in ("", PUCT)),
                ]
                for seed in FRESH_SEEDS[:3]
            ]
            theirs, *ours = map(median, zip(*rounds, strict=True))
            mctx = f"{peer('mctx_pgx.py', SIMULATIONS)['speed']:,.0f}" if "connect_four" in game else ""
            row(f"`{game}`", f"{theirs:,.0f}", *(f"{each:,.0f} ({each / theirs:.1f}×)" for each in ours), mctx)
