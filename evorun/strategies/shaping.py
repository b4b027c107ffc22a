"""From raw scores to weights. They keep the form of fitness, since on the host NumPy is the faster at so few."""

import math

import torch
from torch import Tensor

from evorun.compute.arrays import Array, cast, library_of, native, one_if_zero
from evorun.strategies.base import Fitness


def _worst_if_not_finite(fitness: Fitness) -> Fitness:
    xp = library_of(fitness)
    return xp.where(xp.isfinite(fitness), fitness, -math.inf)


def best_first(fitness: Fitness) -> Tensor:
    """The members' numbers. Equal ones keep their order."""
    return torch.as_tensor((-_worst_if_not_finite(fitness)).argsort(stable=True))


def _rank_spans(fitness: Fitness) -> tuple[Array, Array]:
    """For each score, how many are worse, and how many are no better."""
    xp, scores = library_of(fitness), _worst_if_not_finite(fitness)
    order = scores.argsort()
    ordered, first, end = scores[order], xp.empty_like(order), xp.empty_like(order)
    first[order], end[order] = xp.searchsorted(ordered, ordered), xp.searchsorted(ordered, ordered, side="right")
    return first, end


def by_rank(fitness: Fitness, running_utility: Tensor) -> Fitness:
    """Each score's utility, where the worst k together have `running_utility[k]`. Equal scores share theirs."""
    (first, end), running = _rank_spans(fitness), native(running_utility)
    return (running[end] - running[first]) / (end - first)


def centered_ranks(fitness: Fitness) -> Fitness:
    """Scores as ranks in [−½, ½]. With ties shared, a flat generation has no direction."""
    first, end = _rank_spans(fitness)
    return cast(first + end - len(fitness), "float64") / (2 * (len(fitness) - 1))


def top_differences(fitness: Fitness, count: int) -> Fitness:
    """For that many pairs with the best scores, their difference over `count` standard deviations. Else zero."""
    xp = library_of(fitness)
    finite = xp.isfinite(fitness)
    pairs = xp.where(finite, fitness, xp.where(finite, fitness, math.inf).min()).reshape(-1, 2)
    top = native(best_first(xp.amax(pairs, axis=1)))[:count]
    kept = pairs[top] / one_if_zero(abs(pairs[top]).max())  # so that no square overflows
    weights = xp.zeros_like(pairs[:, 0])
    weights[top] = (kept[:, 0] - kept[:, 1]) / (count * one_if_zero(xp.std(kept, correction=0)))
    return weights
