"""The metrics of a generation of episodes. From a GPU they come in one transfer."""

import math
from typing import Any

import numpy as np

from evorun.compute.arrays import Array, library_of
from evorun.rollouts.interface import Episodes
from evorun.support.errors import RunError

INFO = "info/"


def figures_of(episodes: Episodes, returns: Array, fitness: Array) -> tuple[Array, list[str]]:
    """One array for `metrics_of`, and the names of the measures at its end. The other two are the members'."""
    xp, usable = library_of(returns), library_of(returns).isfinite(fitness)
    if xp is np and (count := np.count_nonzero(usable)) == len(usable):  # a GPU would have to stop to tell
        total, gaps = np.add.reduce(returns), returns - (best := np.maximum.reduce(returns))
    else:
        count, total, best = (
            usable.sum(),
            xp.where(usable, returns, 0.0).sum(),
            xp.where(usable, returns, -math.inf).max(),
        )
        gaps = xp.where(usable, returns - best, 0.0)
    counts, means = (count, episodes.lengths.sum(), episodes.non_finite_inputs.sum()), episodes.measure_means()
    figures = [*counts, total, best, (gaps * gaps).sum(), episodes.at_bounds.sum(), *means.values()]
    return (xp.array if xp is np else xp.stack)(figures), list(means)


def metrics_of(
    figures: Array, measures: list[str], members: int, episodes_each: int, inputs: int, generation: int
) -> tuple[int, dict[str, Any]]:
    """The steps and the metrics of a generation that there is something to learn from."""
    count, steps, non_finite_inputs, total, best, squared_gap, at_bounds, *means = figures.tolist()
    if count == 0:
        raise RunError(
            f"Every member's return in generation {generation} was NaN or infinite. "
            "Check the environment's rewards, or lower strategy.sigma or optimizer.lr."
        )
    if non_finite_inputs == steps * inputs:
        raise RunError(f"All of generation {generation}'s observations were NaN or infinite. Check the environment.")
    gap = total - count * best  # squares are taken from the best, so that a tie gives exactly 0
    metrics = {
        "return_mean": total / count,
        "return_max": best,
        "return_std": math.sqrt(max(0, squared_gap - gap * gap / count) / count),
        "length_mean": steps / (members * episodes_each),
        "non_finite": members - int(count),
        "non_finite_inputs": int(non_finite_inputs),
    }
    if not math.isnan(at_bounds):
        metrics["actions_at_bounds"] = at_bounds / (members * episodes_each)
    for name, mean in zip(measures, means, strict=True):
        metrics[INFO + name] = mean
    return int(steps), metrics


def norms(vectors: list[Array]) -> list[float]:
    """Not by a BLAS, whose sums depend on its threads."""
    if library_of(vectors[0]) is np:
        return [math.sqrt(np.einsum("i,i", vector, vector, dtype=float)) for vector in vectors]
    return list(library_of(vectors[0]).stack(vectors).double().norm(dim=1).tolist())
