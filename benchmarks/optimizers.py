"""Scores of ES under four optimizers, with a linear policy, population 64 and 5 million steps.

Each optimizer's learning rate is the best of the same grid of factors on its preset's, by mean validation
return over two tuning seeds. It then runs on ten fresh seeds.
"""

from statistics import mean, median, stdev

from benchmarks.harness import FRESH_SEEDS, header, row, sweep
from evorun.config.compose import compose

FACTORS = (1, 2, 4, 8, 16)  # so short a run wants larger steps than the presets take
TUNING_SEEDS = 2


def main() -> None:
    header("Task", "Optimizer", "Rates tried", "Chosen", "Mean ± standard error", "Median", "Worst", "Best")
    for env in ("hopper", "half_cheetah"):
        for optimizer in ("ranger", "ranger_plus", "adam_delta", "adam"):
            settings = [f"env={env}", f"optimizer={optimizer}", "policy.hidden=[]", "strategy.population=64"]
            settings += ["stop.steps=5e6", "eval.every=10", "eval.episodes=16", "schedule.lr.shape=constant"]
            preset = compose(settings).optimizer
            assert preset
            rates = [f"{preset.options['lr'] * factor:.3g}" for factor in FACTORS]
            trials = sweep(
                *settings, f"optimizer.lr={','.join(rates)}", f"seed=range({TUNING_SEEDS})", "eval.score_episodes=1"
            )
            results = [trial["best_eval_return"] for trial in trials]
            merits = {rate: mean(results[i * TUNING_SEEDS :][:TUNING_SEEDS]) for i, rate in enumerate(rates)}
            chosen = max(merits, key=merits.__getitem__)

            seeds = f"seed=range({FRESH_SEEDS[0]},{FRESH_SEEDS[0] + 10})"
            scores = [
                run["score"] for run in sweep(*settings, f"optimizer.lr={chosen}", seeds, "eval.score_episodes=5")
            ]
            spread = f"{mean(scores):.0f} ± {stdev(scores) / len(scores) ** 0.5:.0f}"
            extremes = (f"{pick(scores):.0f}" for pick in (median, min, max))
            row(env, optimizer, f"{rates[0]} to {rates[-1]}", chosen, spread, *extremes)
