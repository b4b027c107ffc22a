"""Median evaluations to a loss of 1e-8 over seven seeds, in 8 dimensions with population 12."""

import importlib
import sys
from statistics import median

from benchmarks.harness import ROOT, header, row


def main() -> None:
    sys.path.append(str(ROOT / "tests"))
    cases = importlib.import_module("test_adaptive_strategies")
    header("Function", "Form", "evorun", "`cmaes`", "Ratio")
    for separable in (False, True):
        for name, function in cases.FUNCTIONS.items():
            ours, theirs = (
                median(cases.generations_to_target(losses(function, separable, seed), 10_000) for seed in range(7))
                * cases.POPULATION
                for losses in (cases.our_losses, cases.their_losses)
            )
            row(name, "separable" if separable else "full", f"{ours:,}", f"{theirs:,}", f"{ours / theirs:.2f}")
