"""From raw scores to what strategies learn from."""

import numpy as np

from evorun.strategies.base import Fitness


def worst_if_not_finite(fitness: Fitness) -> Fitness:
    return np.where(np.isfinite(fitness), fitness, -np.inf)


def by_rank(fitness: Fitness, utilities: Fitness) -> Fitness:
    """Each score's entry in `utilities`, which go from worst to best. Equal scores get the mean of theirs."""
    _, level_of, counts = np.unique(worst_if_not_finite(fitness), return_inverse=True, return_counts=True)
    shared: Fitness = np.add.reduceat(utilities, np.cumsum(counts) - counts) / counts
    return shared[level_of]


def centered_ranks(fitness: Fitness) -> Fitness:
    """Scores as ranks in [−½, ½]. With ties shared, a flat generation has no direction."""
    return by_rank(fitness, np.arange(len(fitness), dtype=np.float64)) / (len(fitness) - 1) - 0.5
