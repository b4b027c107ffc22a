"""The largest difference from Gymnasium's `env.step` in reward or observation, over single steps."""

import importlib
import sys

import numpy as np

from benchmarks.harness import ROOT, header, row


def main() -> None:
    sys.path.append(str(ROOT / "tests"))
    cases = importlib.import_module("locomotion_cases")
    header(
        "Task",
        "States",
        "In self-contact",
        "Within 1e-6",
        "Median",
        "Worst",
        "Worst if converged",
        "float32 median",
        "float32 99%",
    )
    for env_id in cases.TASKS:
        env = cases.make(env_id)
        states, actions, _, touches_itself = steps = cases.steps_of_all_sources(env, 5000)
        double, single = (cases.step_errors(env, steps, dtype) for dtype in ("float64", "float32"))
        converged = cases.step_errors(env, cases.converged_steps(env_id, states, actions))
        errors = (np.median(double), double.max(), converged.max(), np.median(single), np.quantile(single, 0.99))
        agreeing = f"{(double < 1e-6).mean():.2%}"
        row(env_id, f"{len(states):,}", touches_itself.sum(), agreeing, *(f"{error:.0e}" for error in errors))
