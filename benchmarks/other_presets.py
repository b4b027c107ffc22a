"""What the remaining presets reach on one fresh seed, as the score of the run."""

from benchmarks.harness import FRESH_SEEDS, header, row, trained

# Most are cut short here; the presets' own limits go much further.
CASES = (
    "env=bipedal_walker stop.steps=4e5",
    "env=lunar_lander",
)


def main() -> None:
    header("Settings", "First validation", "Score", "Steps", "Loop seconds")
    for settings in CASES:
        with trained(*settings.split(), f"seed={FRESH_SEEDS[0]}") as run:
            summary, first = run.summary, run.rows[0]["eval_return"]
        steps = f"{summary['env_steps'] / 1e6:.1f} M"
        row(f"`{settings}`", f"{first:.0f}", f"{summary['score']:.0f}", steps, f"{summary['seconds']:.0f}")
