"""Every fresh seed's mean over 100 real episodes, with only `env=` and `strategy=` given.

It also redraws docs/images/learning.png.
"""

from statistics import median

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.harness import FRESH_SEEDS, ROOT, header, row, trained

RL_ZOO = {"swimmer": 355, "hopper": 3344, "half_cheetah": 4815, "walker2d": 2994}  # published ARS, on the v3 tasks


def main() -> None:
    figure, panels = plt.subplots(1, len(RL_ZOO), figsize=(12, 2.8), layout="constrained")
    header("Task", "Strategy", "Real means", "Median", "Compiled − real", "Steps", "Loop seconds")
    for panel, (env, published) in zip(panels, RL_ZOO.items(), strict=True):
        for strategy, colour in (("es", "C0"), ("ars", "C1")):
            means, gaps, seconds = [], [], []
            for seed in FRESH_SEEDS:
                with trained(f"env={env}", f"strategy={strategy}", f"seed={seed}") as run:
                    real, compiled = run.returns("gymnasium"), run.returns("compiled")
                    means.append(real.mean())
                    gaps.append(compiled - real)
                    seconds.append(run.summary["seconds"])
                    steps = run.summary["env_steps"]
                    curve = np.array([(r["seconds"], r["eval_return"]) for r in run.rows if "eval_return" in r])
                label = strategy if seed == FRESH_SEEDS[0] else None
                panel.plot(curve[:, 0], np.maximum.accumulate(curve[:, 1]), colour, linewidth=1, label=label)
            gap = f"{np.mean(gaps):+.1f} ± {np.std(gaps) / np.sqrt(np.size(gaps)):.1f}"
            gap = "under 0.05" if gap[1:] == "0.0 ± 0.0" else gap
            listed, times = (", ".join(f"{value:.0f}" for value in values) for values in (means, seconds))
            row(env, strategy, listed, f"{median(means):.0f}", gap, f"{steps / 1e6:.0f} M", times)
        panel.axhline(published, color="grey", linestyle="--", linewidth=1, label="RL Zoo's ARS")
        panel.set(title=env, xlabel="seconds on 2 cores")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("best validation return")
    panels[0].legend(frameon=False)
    figure.savefig(ROOT / "docs/images/learning.png", dpi=110)
