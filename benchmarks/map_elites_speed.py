"""MAP-Elites beside pyribs: on that library's sphere example, and then in episodes a second on Walker2d."""

import time
from typing import Any

import numpy as np
from ribs.archives import GridArchive
from ribs.emitters import IsoLineEmitter
from ribs.schedulers import Scheduler

from benchmarks.harness import FRESH_SEEDS, header, peer, row, trained
from evorun.populations import GaussianNoise
from evorun.strategies.archive import Archive, Members, iso_line

DIMENSIONS, BOUND, BATCH, BATCHES, SIGMA, LINE_SIGMA = 100, 5.12, 540, 10_000, 0.5, 0.2
RANGES = [(-DIMENSIONS / 2 * BOUND, DIMENSIONS / 2 * BOUND)] * 2
POPULATION, GENERATIONS = 256, 20


def sphere(x: Any) -> tuple[Any, Any]:
    """From 0 at the far corner to 100 at the optimum; and each half's sum, with values beyond the bound folded in."""
    worst = DIMENSIONS * (1.4 * BOUND) ** 2
    folded = np.divide(BOUND, x, out=x.copy(), where=abs(x) > BOUND)
    return 100 * (1 - np.square(x - 0.4 * BOUND).sum(axis=1) / worst), folded.reshape(len(x), 2, -1).sum(axis=2)


def our_sphere(seed: int) -> tuple[float, float]:
    archive, generator = Archive((100, 100), RANGES, DIMENSIONS), np.random.default_rng(seed)
    for first in range(0, BATCHES * BATCH, BATCH):
        cells = generator.choice(archive.filled if first else 1, (2, BATCH))  # an empty cell holds zeros
        noise = GaussianNoise(seed).directions(first, first + BATCH, DIMENSIONS + 1)
        parents, partners = archive.elites.parameters[cells]
        children = iso_line(parents, partners, SIGMA, LINE_SIGMA, noise)
        fitness, measures = sphere(children)
        archive.add(Members(children, fitness, fitness, measures))
    return archive.figures(0)["coverage"], archive.figures(0)["qd_score"]


def their_sphere(seed: int) -> tuple[float, float]:
    archive = GridArchive(solution_dim=DIMENSIONS, dims=[100, 100], ranges=RANGES, seed=seed)
    options: Any = {"iso_sigma": SIGMA, "line_sigma": LINE_SIGMA, "batch_size": BATCH, "seed": seed}
    scheduler = Scheduler(archive, [IsoLineEmitter(archive, x0=np.zeros(DIMENSIONS), **options)])
    for _ in range(BATCHES):
        scheduler.tell(*sphere(scheduler.ask()))
    return float(archive.stats.coverage), float(archive.stats.qd_score)


def walker(seed: int) -> None:
    """Both take the same steps of the same method, so that their episodes are about as long."""
    plain = "strategy.climbers=0 strategy.retrials=0 strategy.crossover_share=0 strategy.sigma=0.05"
    plain += " strategy.line_sigma=0.5 strategy.initial_sigma=0.1 rollout.survival_weight=1 policy.normalize=false"
    sizes = f"strategy.population={POPULATION}", f"stop.generations={GENERATIONS + 1}", "eval.score_episodes=1"
    with trained("env=walker2d", "strategy=map_elites", *plain.split(), *sizes, f"seed={seed}") as run:
        first, *_, last = run.rows
    ours = {"seconds": last["seconds"] - first["seconds"], "steps": last["env_steps"] - first["env_steps"]}
    theirs = peer("pyribs_walker.py", POPULATION, GENERATIONS, seed)
    episodes = [POPULATION * GENERATIONS / each["seconds"] for each in (ours, theirs)]
    steps = [each["steps"] / each["seconds"] for each in (ours, theirs)]
    row(seed, *(cell for a, b in (episodes, steps) for cell in (f"{a:,.0f}", f"{b:,.0f}", f"{a / b:.0f}×")))


def main() -> None:
    header("Seed", "Coverage", "QD score", "Seconds", "pyribs's coverage", "QD score", "Seconds")
    for seed in FRESH_SEEDS[:3]:
        cells = []
        for search in (our_sphere, their_sphere):
            started = time.perf_counter()
            coverage, score = search(seed)
            cells += [f"{coverage:.1%}", f"{score:,.0f}", f"{time.perf_counter() - started:.0f}"]
        row(seed, *cells)
    print()
    header("Seed", "Episodes a second", "pyribs + Gymnasium", "Ratio", "Steps a second", "pyribs + Gymnasium", "Ratio")
    for seed in FRESH_SEEDS[:3]:
        walker(seed)
