"""From raw scores to what strategies learn from."""

import math

from evorun.compute.arrays import Array, cast, library_of
from evorun.strategies.base import Fitness


def worst_if_not_finite(fitness: Fitness) -> Fitness:
    xp = library_of(fitness)
    return xp.where(xp.isfinite(fitness), fitness, -math.inf)


def best_first(fitness: Fitness) -> Array:
    """The members' numbers. Equal ones keep their order."""
    return library_of(fitness).argsort(-worst_if_not_finite(fitness), stable=True)


def _rank_spans(fitness: Fitness) -> tuple[Array, Array]:
    """For each score, how many are worse, and how many are no better."""
    xp, scores = library_of(fitness), worst_if_not_finite(fitness)
    order = xp.argsort(scores)
    ordered, first, end = scores[order], xp.empty_like(order), xp.empty_like(order)
    first[order], end[order] = xp.searchsorted(ordered, ordered), xp.searchsorted(ordered, ordered, side="right")
    return first, end


def by_rank(fitness: Fitness, running_utility: Array) -> Fitness:
    """Each score's utility, where the worst k together have `running_utility[k]`. Equal scores share theirs."""
    first, end = _rank_spans(fitness)
    return (running_utility[end] - running_utility[first]) / (end - first)


def centered_ranks(fitness: Fitness) -> Fitness:
    """Scores as ranks in [−½, ½]. With ties shared, a flat generation has no direction."""
    first, end = _rank_spans(fitness)
    return cast(first + end - len(fitness), "float64") / (2 * (len(fitness) - 1))
