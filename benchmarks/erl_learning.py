"""ERL's presets; its steps beside ES's on the Gymnasium back end; and which of its parts matter on HalfCheetah."""

from statistics import median
from typing import Any

from benchmarks.harness import FRESH_SEEDS, header, row, sweep, trained

SEEDS = FRESH_SEEDS[:3]
CHEETAH = "env=half_cheetah strategy=erl"
# The first three make 96,000 updates. The GA gets the first one's steps, and then its own preset's.
PARTS = {
    "ERL": f"{CHEETAH} stop.generations=99",
    "ERL without crossover": f"{CHEETAH} stop.generations=99 strategy.crossover_fraction=0",
    "TD3 alone": f"{CHEETAH} stop.generations=115 strategy.population=0",
    "The GA alone": "env=half_cheetah strategy=ga stop.steps=495000",
    "The GA alone, for longer": "env=half_cheetah strategy=ga",
}


def report(title: str, runs: list[dict[str, Any]], *more: str) -> None:
    scores, digits = [run["score"] for run in runs], int(abs(runs[0]["score"]) < 100)
    listed = "; ".join(f"{score:,.{digits}f}" for score in scores), f"{median(scores):,.{digits}f}"
    row(
        title,
        *listed,
        f"{max(run['env_steps'] for run in runs):,}",
        f"{max(run['seconds'] for run in runs):.0f}",
        *more,
    )


def side_by_side(line: str) -> list[dict[str, Any]]:
    return sweep(*line.split(), f"seed={','.join(map(str, SEEDS))}")


def main() -> None:
    columns = ("Scores", "Median", "Steps", "Most loop seconds")
    header("Settings", *columns, "Goal", "Seconds until validation met it")
    for line, goal in (("env=pendulum strategy=erl", -175), (CHEETAH, 9000)):
        runs, reached = [], []
        for seed in SEEDS:
            with trained(*line.split(), f"seed={seed}") as run:
                runs.append(run.summary)
                reached.append(run.seconds_until("eval_return", goal))
        report(f"`{line}`", runs, f"{goal:,}", ", ".join(reached))
    print()
    header("Settings", *columns)
    for line in ("env=pusher", "env=pusher strategy=erl"):
        report(f"`{line}`", side_by_side(line))
    print()
    header("On HalfCheetah", *columns)
    for title, line in PARTS.items():
        report(title, side_by_side(f"{line} eval.score_episodes=20"))
