"""ERL's presets; its steps beside ES's on the Gymnasium back end; and which of its parts matter on HalfCheetah."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

from benchmarks.harness import EXAMPLES, FRESH_SEEDS, header, row, trained

SEEDS, COLUMNS = FRESH_SEEDS[:3], ("Scores", "Median", "Steps", "Most loop seconds")
CHEETAH, PENDULUM = "env=half_cheetah strategy=erl", "env=pendulum backend=gymnasium"
QUADROTOR = f"env=gym env.id=quadrotor_gym:GymQuadrotor-v0 import_from={EXAMPLES} backend=gymnasium eval.episodes=16"
ON_GYMNASIUM = {
    "Pendulum by ERL": f"{PENDULUM} strategy=erl eval.episodes=32",
    "Pendulum by ES": f"{PENDULUM} stop.steps=4e6 eval.episodes=32",
    "The quadrotor by ERL": f"{QUADROTOR} --config {EXAMPLES / 'few_steps.yaml'} stop.steps=1.5e5",
    "The quadrotor by ES": f"{QUADROTOR} policy.hidden=[16] stop.steps=1.5e6",
}
SHORT = "env=half_cheetah stop.steps=3.2e5 eval.score_episodes=20"
PARTS = {
    "ERL": f"{SHORT} strategy=erl",
    "ERL without crossover": f"{SHORT} strategy=erl strategy.crossover_fraction=0",
    "TD3 alone": f"{SHORT} strategy=erl strategy.population=0 strategy.updates_per_step=0.5 eval.every=50",
    "The GA alone": f"{SHORT} strategy=ga",
    "The GA alone, with its preset's steps": "env=half_cheetah strategy=ga eval.score_episodes=20",
}


def report(title: str, runs: list[dict[str, Any]], *more: str) -> None:
    scores, (steps, seconds) = [r["score"] for r in runs], (max(r[k] for r in runs) for k in ("env_steps", "seconds"))
    digits = int(abs(scores[0]) < 1000)
    listed = "; ".join(f"{score:,.{digits}f}" for score in scores)
    row(title, listed, f"{median(scores):,.{digits}f}", f"{steps:,}", f"{seconds:.0f}", *more)


def side_by_side(title: str, lines: dict[str, str]) -> None:
    """Two runs at a time, each on one core."""

    def summary(job: tuple[str, int]) -> dict[str, Any]:
        with trained(*job[0].split(), f"seed={job[1]}", "workers=1") as run:
            return run.summary

    print()
    header(title, *COLUMNS)
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(summary, itertools.product(lines.values(), SEEDS))
        for name in lines:
            report(name, list(itertools.islice(runs, len(SEEDS))))


def main() -> None:
    header("Settings", *COLUMNS, "Goal", "Seconds until validation met it")
    for line, goal in (("env=pendulum strategy=erl", -175), (CHEETAH, 9000)):
        runs, reached = [], []
        for seed in SEEDS:
            with trained(*line.split(), f"seed={seed}") as run:
                runs.append(run.summary)
                reached.append(run.seconds_until("eval_return", goal))
        report(f"`{line}`", runs, f"{goal:,}", ", ".join(reached))
    side_by_side("On the Gymnasium back end", ON_GYMNASIUM)
    side_by_side("On HalfCheetah", PARTS)
