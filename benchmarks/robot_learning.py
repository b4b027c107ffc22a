"""Every fresh seed's mean over 100 real episodes, with only `env=` given, and Ant and Humanoid in two stages."""

from statistics import median
from typing import Any

import numpy as np

from benchmarks.harness import FRESH_SEEDS, Run, header, row, trained

# Each stage's limit and goal. A later one resumes the run.
STAGES = {
    "inverted_pendulum": {"": 1000},
    "inverted_double_pendulum": {"": 9300},
    "reacher": {"": -5},
    "humanoid_standup": {"": 150_000},
    "ant": {"stop.seconds=120": 5000, "stop.seconds=300": 6000},
    "humanoid": {"stop.seconds=240": 6000, "stop.steps=6e7": 9000},
}


def measured(run: Run, goal: float) -> tuple[Any, ...]:
    real = run.returns("gymnasium")
    return (
        real.mean(),
        run.returns("compiled") - real,
        f"{run.summary['seconds']:.0f}",
        run.seconds_until("eval_return", goal),
    )


def one_seed(env: str, seed: int) -> list[tuple[Any, ...]]:
    (first, goal), *later = STAGES[env].items()
    with trained(f"env={env}", *first.split(), f"seed={seed}", "eval.score_episodes=1") as run:
        return [measured(run, goal), *(measured(run.resumed(limit), goal) for limit, goal in later)]


def report(title: str, goal: float, seeds: list[tuple[Any, ...]]) -> None:
    (means, gaps, seconds, until_goal), digits = zip(*seeds, strict=True), 2 * (abs(goal) < 100)
    listed = "; ".join(f"{mean:,.{digits}f}" for mean in means), f"{median(means):,.{digits}f}"
    gap = f"{np.mean(gaps):+.{digits}f} ± {np.std(gaps) / np.sqrt(np.size(gaps)):.{digits}f}"
    row(f"`{title.strip()}`", *listed, gap, ", ".join(seconds), f"{goal:,}", ", ".join(until_goal))


def main() -> None:
    header(
        "`env=`", "Real means", "Median", "Compiled − real", "Loop seconds", "Goal", "Seconds until validation met it"
    )
    for env, stages in STAGES.items():
        results = [one_seed(env, seed) for seed in FRESH_SEEDS]
        for (limit, goal), *seeds in zip(stages.items(), *results, strict=True):
            report(f"{env} {limit}", goal, seeds)
