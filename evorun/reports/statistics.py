"""Robust means over seeds, with bootstrap intervals (after Agarwal et al. 2021)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
_RESAMPLES = 2000


class Estimate(NamedTuple):
    """With the bounds of a 95% percentile bootstrap."""

    value: Values
    low: Values
    high: Values


def interquartile_mean(values: Values) -> Estimate:
    """Along the first axis: the mean without the lowest and the highest quarter."""
    return _mean_of_middle(values, len(values) // 4)


def median(values: Values) -> Estimate:
    return _mean_of_middle(values, (len(values) - 1) // 2)


def _mean_of_middle(values: Values, cut: int) -> Estimate:
    """A resample of sorted values is a weighting of them, so one matrix product serves every point of a curve."""
    count, ordered = len(values), np.sort(values, axis=0)
    picks = np.sort(np.random.default_rng(0).integers(count, size=(_RESAMPLES, count)))[:, cut : count - cut]
    cells = picks + count * np.arange(_RESAMPLES)[:, None]
    weights = np.bincount(cells.ravel(), minlength=_RESAMPLES * count).reshape(_RESAMPLES, count) / picks.shape[1]
    low, high = np.quantile(weights @ ordered, [0.025, 0.975], axis=0)
    value = ordered[cut : count - cut].mean(axis=0)
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))  # equal scores differ by rounding
