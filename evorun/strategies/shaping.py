"""From raw scores to what strategies learn from."""

import numpy as np

from evorun.strategies.base import Fitness


def worst_if_not_finite(fitness: Fitness) -> Fitness:
    return np.where(np.isfinite(fitness), fitness, -np.inf)


def centered_ranks(fitness: Fitness) -> Fitness:
    """Scores as ranks in [−½, ½]. Equal scores get their mean rank, so a flat generation has no direction."""
    _, level_of, counts = np.unique(worst_if_not_finite(fitness), return_inverse=True, return_counts=True)
    mean_ranks = np.cumsum(counts) - (counts + 1) / 2
    ranks: Fitness = mean_ranks[level_of] / (len(fitness) - 1) - 0.5
    return ranks
