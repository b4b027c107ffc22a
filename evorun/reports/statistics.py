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


def difference(values: Values, baseline: Values) -> Estimate:
    """Of the interquartile means. Each side is resampled by itself."""
    ours, theirs = (
        _weights(len(side), len(side) // 4, seed) @ np.sort(side) for seed, side in enumerate((values, baseline))
    )
    return _estimate(interquartile_mean(values).value - interquartile_mean(baseline).value, ours - theirs)


def improvement(values: Values, baseline: Values) -> Estimate:
    """The probability that one run beats one of the baseline. A tie counts half."""
    wins = (np.sign(values[:, None] - baseline) + 1) / 2
    return _estimate(wins.mean(), (_weights(len(values), 0, 0) @ wins * _weights(len(baseline), 0, 1)).sum(axis=1))


def _mean_of_middle(values: Values, cut: int) -> Estimate:
    ordered = np.sort(values, axis=0)
    return _estimate(ordered[cut : len(values) - cut].mean(axis=0), _weights(len(values), cut, 0) @ ordered)


def _weights(count: int, cut: int, seed: int) -> Values:
    """A resample of sorted values is a weighting of them, so one matrix product serves every point of a curve."""
    picks = np.sort(np.random.default_rng(seed).integers(count, size=(_RESAMPLES, count)))[:, cut : count - cut]
    cells = picks + count * np.arange(_RESAMPLES)[:, None]
    return np.bincount(cells.ravel(), minlength=_RESAMPLES * count).reshape(_RESAMPLES, count) / picks.shape[1]


def _estimate(value: Values, resampled: Values) -> Estimate:
    low, high = np.quantile(resampled, [0.025, 0.975], axis=0)
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))  # equal scores differ by rounding
