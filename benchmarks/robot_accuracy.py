"""The largest difference from Gymnasium's `env.step` in one step's reward or observation, over one plus its size."""

import importlib
import sys

import numpy as np

from benchmarks.harness import ROOT, header, row


def main() -> None:
    sys.path.append(str(ROOT / "tests"))
    cases = importlib.import_module("robot_cases")
    header("Task", "States", "In self-contact", "Worst", "As shipped: median", "99%", "Worst", "float32: median", "99%")
    for env_id in cases.ROBOTS:
        env, shipped = cases.converged(env_id), cases.make(env_id)
        states, actions, expected, touches_itself = cases.real_steps(env, 3400)
        shipped.reset()
        as_shipped = [cases.real_step(shipped.unwrapped, *step) for step in zip(states, actions, strict=True)]
        errors = (
            cases.scaled_errors(env, states, actions, expected).max(),
            *np.quantile(cases.scaled_errors(env, states, actions, np.array(as_shipped)), [0.5, 0.99, 1]),
            *np.quantile(cases.scaled_errors(env, states, actions, expected, "float32"), [0.5, 0.99]),
        )
        row(env_id, f"{len(states):,}", f"{touches_itself.sum():,}", *(f"{error:.0e}" for error in errors))
