"""The quadrotor of docs/examples on two cores, with hidden [16]: unchanged, vectorised and compiled."""

import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.gymnasium_speed import bare_steps_per_second
from benchmarks.harness import EVORUN, EXAMPLES, FRESH_SEEDS, header, output, row, trained
from evorun.environments.making import EnvSpec

ORDINARY, COMPILED = "quadrotor_gym:GymQuadrotor-v0", "quadrotor:Quadrotor-v0"
RUNGS = {"gymnasium": ORDINARY, "vector": ORDINARY, "compiled": COMPILED}
USUAL = ("env=gym", f"import_from={EXAMPLES}", "policy.hidden=[16]", "eval.score_episodes=20")
POPULATIONS = (64, 1024)


def compiling_seconds() -> float:
    """How much longer the first run takes than the second, with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        seconds = []
        for name in ("first", "second"):
            started, command = (
                time.perf_counter(),
                [*EVORUN, "train", *USUAL, f"env.id={COMPILED}", "stop.generations=1"],
            )
            output([*command, "--out", Path(cache, name)], EVORUN_CACHE=cache)
            seconds.append(time.perf_counter() - started)
    return seconds[0] - seconds[1]


def main() -> None:
    header("`backend=`", "Population", "Steps a second", "Over one process's bare `step`", "Scores after 3 seconds")
    bare = 0.0
    for backend, env_id in RUNGS.items():
        for population in POPULATIONS:
            settings = *USUAL, f"env.id={env_id}", f"backend={backend}", f"strategy.population={population}"
            speeds, scores = [], []
            for seed in FRESH_SEEDS[:3]:
                with trained(*settings, "stop.seconds=3", f"seed={seed}") as run:
                    speeds.append(run.steps_per_second)
                    scores.append(f"{run.summary['score']:.0f}")
                    bare = bare or bare_steps_per_second(EnvSpec(ORDINARY), run.folder)
            row(
                f"`{backend}`",
                f"{population:,}",
                f"{median(speeds):,.0f}",
                f"{median(speeds) / bare:,.1f}×",
                ", ".join(scores),
            )
    print(f"\nThe bare `step` runs {bare:,.0f} times a second. Compiling takes {compiling_seconds():.1f} seconds.")
