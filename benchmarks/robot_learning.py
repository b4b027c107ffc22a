"""Every fresh seed's mean over 100 real episodes, with only `env=` given, and Ant and Humanoid cut short."""

from statistics import median

import numpy as np

from benchmarks.harness import FRESH_SEEDS, header, row, trained

GOALS = {
    "inverted_pendulum": 1000,
    "inverted_double_pendulum": 9300,
    "reacher": -5,
    "humanoid_standup": 150_000,
    "ant stop.seconds=120": 5000,
    "humanoid stop.seconds=240": 6000,
}


def main() -> None:
    header(
        "`env=`", "Real means", "Median", "Compiled − real", "Loop seconds", "Goal", "Seconds until validation met it"
    )
    for env, goal in GOALS.items():
        means, gaps, seconds, until_goal = [], [], [], []
        for seed in FRESH_SEEDS:
            with trained(*f"env={env}".split(), f"seed={seed}", "eval.score_episodes=1") as run:
                real = run.returns("gymnasium")
                means.append(real.mean())
                gaps.append(run.returns("compiled") - real)
                seconds.append(f"{run.summary['seconds']:.0f}")
                met = (f"{r['seconds']:.0f}" for r in run.rows if (r.get("eval_return") or -np.inf) >= goal)
                until_goal.append(next(met, "never"))
        digits = 2 * (abs(goal) < 100)
        listed = "; ".join(f"{mean:,.{digits}f}" for mean in means), f"{median(means):,.{digits}f}"
        gap = f"{np.mean(gaps):+.{digits}f} ± {np.std(gaps) / np.sqrt(np.size(gaps)):.{digits}f}"
        row(f"`{env}`", *listed, gap, ", ".join(seconds), f"{goal:,}", ", ".join(until_goal))
