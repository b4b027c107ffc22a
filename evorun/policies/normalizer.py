"""Running mean and variance of observations. A `Normalizer` never changes; merging makes a new one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evorun.compute.arrays import HOST, Array, cast, device_of, library_of, one_if_zero, placed, varying
from evorun.policies.whitening import Whitening, pair_count

CLIP = 10.0  # standard deviations
_BOUNDS = np.array(-CLIP, np.float32), np.array(CLIP, np.float32)  # NumPy is slower with plain numbers
HUGE = 1e18  # for an infinite input, which times a weight of zero would be NaN
_CONSTANT_BELOW = 1e-6  # of the mean's size: float32 cannot tell less from rounding


@varying("count", "mean", "variance")
@dataclass(frozen=True)
class Normalizer:
    count: float | Array  # on a GPU it stays there, as an array of no dimension
    mean: Array
    variance: Array
    whitening: Whitening | None = None

    @classmethod
    def empty(cls, size: int, whiten: bool = False) -> "Normalizer":
        return cls(0, np.zeros(size), np.zeros(size), Whitening.empty(size) if whiten else None)

    def to(self, device: str) -> "Normalizer":
        if device == device_of(self.mean):
            return self
        return Normalizer(int(self.count), placed(self.mean, device), placed(self.variance, device), self.whitening)

    @cached_property
    def shift(self) -> Array:
        return cast(self.mean, "float32")

    @cached_property
    def scale(self) -> Array:
        """One over the standard deviation, or 1 for a feature that has not varied."""
        xp = library_of(self.mean)
        std = xp.sqrt(self.variance)
        varies = std > (_CONSTANT_BELOW * abs(self.mean)).clip(min=1e-30)
        return cast(1 / xp.where(varies, std, 1.0), "float32")

    @cached_property
    def mixing(self) -> Array:
        """What standardised inputs are multiplied by, or None."""
        return self.whitening and placed(self.whitening.mixing, device_of(self.mean))

    @cached_property
    def factors(self) -> Array:
        """For a kernel: `scale`, and then any `mixing`."""
        return library_of(self.mean).concatenate([self.scale, self.mixing.ravel()]) if self.whitening else self.scale

    def merged(self, lengths: Array, sums: Array, usable: Array) -> "Normalizer":
        """Add the `usable` episodes (Chan et al. 1979). An input that had no value in one is left out of it.

        `sums[episode]` holds the sums of (observation − shift), then the sums of its squares. With whitening, the
        sums of the standardised inputs' products follow.
        """
        added, totals = _totals(lengths, sums[:, : 2 * len(self.mean)], usable)
        offset, square = totals.reshape(2, -1) / one_if_zero(added)
        share, gap = added / one_if_zero(self.count + added), self.shift + offset - self.mean
        spread = (square - offset**2).clip(min=0)
        variance = (1 - share) * self.variance + share * spread + share * (1 - share) * gap**2
        if (whitening := self.whitening) and (steps := int(lengths[usable].sum())):
            products = placed(sums[usable, 2 * len(self.mean) :].sum(axis=0), HOST) / steps
            whitening = whitening.blended(products, steps / (int(self.count) + steps))
        return Normalizer(self.count + added.max(), self.mean + share * gap, variance, whitening)


def sums_size(inputs: int, normalize: bool, whiten: bool) -> int:
    """How many sums an episode has for `Normalizer.merged`."""
    return 2 * inputs * normalize + pair_count(inputs) * whiten


def _totals(lengths: Array, sums: Array, usable: Array) -> tuple[Array, Array]:
    """Each input's steps, and its two sums, over the usable episodes in which it had a value."""
    xp = library_of(sums)
    # The usual case needs no masks, which slow a short generation. A GPU would have to stop to tell.
    if xp is np and usable.all() and np.isfinite(totals := np.einsum("ij->j", sums)).all():
        return np.float64(lengths.sum()), totals
    sums = sums.reshape(len(sums), 2, -1)
    kept = usable[:, None] & xp.isfinite(sums[:, 1])
    steps = cast((lengths[:, None] * kept).sum(axis=0), "float64")
    return steps, xp.einsum("ijk->jk", xp.where(kept[:, None], sums, 0.0))


def made_finite(centred: Array) -> Array:
    """A NaN counts as its input's mean."""
    xp = library_of(centred)
    if xp is np and np.vdot(centred, centred) < HUGE:  # the usual case, in a sixth of the time
        return centred
    return xp.where(xp.isnan(centred), 0.0, centred.clip(-HUGE, HUGE))


def standardized(centred: Array, scale: Array, mixing: Array = None) -> Array:
    inputs = centred * scale
    if type(inputs) is not np.ndarray or not np.vdot(inputs, inputs) < CLIP**2:  # else none can be beyond it
        inputs = inputs.clip(*(_BOUNDS if type(inputs) is np.ndarray else (-CLIP, CLIP)))
    return inputs if mixing is None else inputs @ mixing
