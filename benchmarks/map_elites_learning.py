"""The presets of MAP-Elites for Walker2d and Ant, judged in the real environments."""

import numpy as np

import evorun
from benchmarks.harness import FRESH_SEEDS, Run, header, row, trained
from evorun.runs import checkpoints
from evorun.runs.cells import archive_in

ANGLES = np.arange(8) * np.pi / 4
ARCHIVE = ("Loop seconds", "Coverage", "replayed", "QD score", "replayed")


def archive_cells(run: Run) -> list[str]:
    figures, forms = run.summary, {"coverage": "{:.1%}", "qd_score": "{:,.0f}"}
    both = [form.format(figures[prefix + name]) for name, form in forms.items() for prefix in ("", "replayed_")]
    return [f"{figures['seconds']:.0f}", *both]


def metres_to_each_side(run: Run) -> list[float]:
    """Of the elite that the archive has farthest that way: the mean of 20 real episodes as long as training's."""
    checkpoint = checkpoints.latest(run.folder / "checkpoints")
    assert checkpoint
    archive, steps, distances = archive_in(checkpoint), checkpoint["config"]["rollout"]["max_steps"], []
    for way in np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1):
        cell = np.unravel_index(archive.filled[(archive.elites.measures[archive.filled] @ way).argmax()], archive.shape)
        measures = evorun.evaluate(run.folder, f"env.max_steps={steps}", 20, cell=np.ravel(cell).tolist()).measures
        distances.append(way @ [measures["final_x"], measures["final_y"]])
    return distances


def main() -> None:
    header("Walker2d's seed", *ARCHIVE, "Best policy's score", "Seconds to 70% coverage", "to a validation of 4,000")
    for seed in FRESH_SEEDS[:3]:
        with trained("env=walker2d", "strategy=map_elites", f"seed={seed}") as run:
            reached = (run.seconds_until("coverage", 0.7), run.seconds_until("eval_return", 4000))
            row(seed, *archive_cells(run), f"{run.summary['score']:,.0f}", *reached)
    print()
    header("Ant's seed", *ARCHIVE, "Metres walked toward 0°, 45°, … 315°")
    for seed in FRESH_SEEDS[:3]:
        with trained("env=ant", "strategy=map_elites", f"seed={seed}", "eval.score_episodes=16") as run:
            row(seed, *archive_cells(run), ", ".join(f"{metres:.1f}" for metres in metres_to_each_side(run)))
