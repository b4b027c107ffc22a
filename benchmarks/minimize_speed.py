"""Microseconds for a generation of CMA-ES on Rosenbrock, the function included, with the libraries' default threads."""

import time
from statistics import median

import cmaes  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

import evorun
from benchmarks.harness import header, row
from evorun.strategies import CMAES

CASES = {10: (10, 400), 100: (17, 60), 500: (22, 10)}  # by dimensions: Hansen's population, and generations
ROUNDS = 7  # in alternation, because a shared machine's speed drifts


def rosenbrock(x: NDArray[np.float64]) -> float:
    return float(np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2))


def by_minimize(size: int, population: int, generations: int) -> None:
    evorun.minimize(rosenbrock, np.zeros(size), sigma=0.5, max_evaluations=population * generations + 2)


def by_ask_and_tell(size: int, population: int, generations: int) -> None:
    strategy = CMAES(np.zeros(size), population, 0.5)
    for _ in range(generations):
        strategy.tell([-rosenbrock(x) for x in strategy.ask()])


def by_cmaes(size: int, population: int, generations: int) -> None:
    strategy = cmaes.CMA(np.zeros(size), 0.5, population_size=population, seed=0)
    for _ in range(generations):
        strategy.tell([(x, rosenbrock(x)) for x in (strategy.ask() for _ in range(population))])


def main() -> None:
    header("Dimensions", "`cmaes`", "`minimize`", "Ask and tell")
    for size, (population, generations) in CASES.items():
        seconds: dict[object, list[float]] = {}
        for _ in range(ROUNDS):
            for way in (by_cmaes, by_minimize, by_ask_and_tell):
                started = time.perf_counter()
                way(size, population, generations)
                seconds.setdefault(way, []).append(time.perf_counter() - started)
        theirs, *ours = (1e6 * median(times) / generations for times in seconds.values())
        row(size, f"{theirs:,.0f}", *(f"{time:,.0f} ({time / theirs:.2f}×)" for time in ours))
