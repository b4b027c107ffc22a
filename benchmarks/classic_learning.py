"""Means over 100 real episodes on five fresh seeds, with only the settings shown."""

from benchmarks.harness import FRESH_SEEDS, header, row, trained
from evorun.config.files import choices

TARGETS = {"cartpole": 495, "pendulum": -175, "acrobot": -85, "mountain_car": -112, "mountain_car_continuous": 92}


def report(settings: str, target: float, seeds: range = FRESH_SEEDS) -> None:
    means, seconds = [], []
    for seed in seeds:
        with trained(*settings.split(), f"seed={seed}") as run:
            means.append(run.returns().mean())
            seconds.append(run.process_seconds)
    reached = f"{sum(mean >= target for mean in means)} of {len(means)}"
    row(f"`{settings}`", target, ", ".join(f"{mean:.1f}" for mean in means), reached, f"{max(seconds):.0f} s")


def main() -> None:
    header("Settings", "Target", "Means", "Reached", "Slowest process")
    for env, target in TARGETS.items():
        for strategy in ("es", "ga"):
            report(f"env={env} strategy={strategy}", target)
    for optimizer in choices("optimizer"):
        if optimizer not in ("ranger", "custom"):
            report(f"env=cartpole optimizer={optimizer}", TARGETS["cartpole"], FRESH_SEEDS[:2])
