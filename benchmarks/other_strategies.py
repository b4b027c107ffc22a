"""Scores on fresh seeds, with only the settings shown."""

import re
import tempfile
from pathlib import Path

from benchmarks.harness import FRESH_SEEDS, ROOT, header, row, sweep, trained


def main() -> None:
    header("Settings", "Scores")
    seeds = f"seed=range({FRESH_SEEDS.start},{FRESH_SEEDS.stop})"
    for env, episodes in (("cartpole", 20), ("pendulum", 100), ("hopper", 5)):
        for strategy in ("pgpe", "snes", "cma_es"):
            runs = sweep(f"env={env}", f"strategy={strategy}", seeds, f"eval.score_episodes={episodes}")
            scores = ", ".join(f"{run['score']:.0f}" for run in runs)
            row(f"`env={env} strategy={strategy}`", scores)

    with tempfile.TemporaryDirectory() as modules:
        examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
        Path(modules, "my_wrappers.py").write_text(examples[-1])
        blind = ("--config", str(ROOT / "docs/examples/blind_cartpole.yaml"), f"import_from={modules}")
        for policy in ((), ("policy=mlp", "policy.hidden=[8]", "stop.generations=100")):
            with trained(*blind, *policy, f"seed={FRESH_SEEDS[0]}") as run:
                name = f"CartPole without velocities, {'no memory' if policy else '`policy=lstm`'}"
                row(name, f"{run.summary['score']:.0f}")
