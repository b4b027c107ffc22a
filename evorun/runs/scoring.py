"""The final score, within its time."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorun.compute import generators
from evorun.config.schema import Eval
from evorun.learners.base import Learner

_GROWTH = 4


@generators.given_back()
def score_of(learner: Learner, policy: dict[str, Any], wanted: Eval, workers: int) -> dict[str, Any]:
    """With a time limit, whole rounds of episodes while they fit. A deadline would keep only the short ones."""
    episodes, limit, started = range(wanted.score_episodes), wanted.score_seconds, time.perf_counter()
    unit = workers + workers % 2  # games come in pairs, with the seats swapped
    returns = learner.score(policy, episodes if limit is None else episodes[:unit])
    while limit is not None and (left := episodes[len(returns) :]):
        spent = time.perf_counter() - started
        if (fitting := int(len(returns) * min(_GROWTH, (limit - spent) / spent)) // unit * unit) <= 0:
            break
        returns = np.concatenate([returns, learner.score(policy, left[:fitting])])
    mean, stderr = mean_and_stderr(returns)
    return {"score": mean, "score_stderr": stderr, "score_episodes": len(returns)}


def mean_and_stderr(returns: NDArray[np.float64]) -> tuple[float, float | None]:
    """One episode says nothing of its own error."""
    with np.errstate(invalid="ignore", over="ignore"):
        return float(returns.mean()), float(returns.std(ddof=1) / len(returns) ** 0.5) if len(returns) > 1 else None
