"""Scores on fresh seeds, with only the settings shown."""

from benchmarks.harness import EXAMPLES, FRESH_SEEDS, header, row, sweep, trained


def main() -> None:
    header("Settings", "Scores")
    seeds = f"seed=range({FRESH_SEEDS.start},{FRESH_SEEDS.stop})"
    for env, episodes in (("cartpole", 20), ("pendulum", 100), ("hopper", 5)):
        for strategy in ("pgpe", "snes", "cma_es"):
            runs = sweep(f"env={env}", f"strategy={strategy}", seeds, f"eval.score_episodes={episodes}")
            scores = ", ".join(f"{run['score']:.0f}" for run in runs)
            row(f"`env={env} strategy={strategy}`", scores)

    blind = ("--config", str(EXAMPLES / "blind_cartpole.yaml"))
    forgetful = ("policy=mlp", "policy.hidden=[8]", "policy.reads=[0,2]", "stop.generations=100")
    for title, policy in (("`policy=lstm`", ()), ("no memory", forgetful)):
        results = []
        for seed in FRESH_SEEDS:
            with trained(*blind, *policy, f"seed={seed}") as run:
                results.append(f"{run.summary['score']:.0f} in {run.summary['seconds']:.1f} s")
        row(f"CartPole without velocities, {title}", ", ".join(results))
