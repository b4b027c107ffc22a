"""The GA's MuJoCo presets on ten fresh seeds, each scored over 20 real episodes. Jobs run side by side."""

from statistics import mean, median, stdev

from benchmarks.harness import FRESH_SEEDS, header, row, sweep


def main() -> None:
    header("Task", "Scores", "Mean ± standard error", "Median", "Mean loop seconds")
    seeds = f"seed=range({FRESH_SEEDS.start},{FRESH_SEEDS.start + 10})"
    for env in ("swimmer", "hopper", "half_cheetah", "walker2d"):
        runs = sweep(f"env={env}", "strategy=ga", seeds, "eval.score_episodes=20")
        scores, seconds = [run["score"] for run in runs], mean(run["seconds"] for run in runs)
        spread = f"{mean(scores):.0f} ± {stdev(scores) / len(scores) ** 0.5:.0f}"
        row(env, ", ".join(f"{score:.0f}" for score in scores), spread, f"{median(scores):.0f}", f"{seconds:.0f}")
