"""Median evaluations to a loss of 1e-8 over seven seeds, in 8 dimensions with population 12."""

import importlib
import sys
from statistics import median

from benchmarks.harness import ROOT, header, row

MOST_GENERATIONS = 10_000


def main() -> None:
    sys.path.append(str(ROOT / "tests/strategies"))
    cases = importlib.import_module("test_adaptive_strategies")
    header("Function", "Form", "evorun", "`cmaes`", "Ratio")
    for separable in (False, True):
        for name, function in cases.FUNCTIONS.items():
            ours, theirs = (
                median(
                    cases.generations_to_target(losses(function, separable, seed), MOST_GENERATIONS)
                    for seed in range(7)
                )
                for losses in (cases.our_losses, cases.their_losses)
            )
            cells = (f"{'over ' * (count == MOST_GENERATIONS)}{count * cases.POPULATION:,}" for count in (ours, theirs))
            ratio = f"{ours / theirs:.2f}" if max(ours, theirs) < MOST_GENERATIONS else ""
            row(name, "separable" if separable else "full", *cells, ratio)
