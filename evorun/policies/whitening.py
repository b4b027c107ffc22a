"""Whitening, which removes the correlations between standardised inputs.

A gait's joints move together. A search then mostly changes the response to those few strong patterns, and seldom that
to the small departures from them that tell of a fall. It stays on the host, since its matrices are small.
"""

from typing import NamedTuple

import numpy as np

from evorun.compute.arrays import Array, one_if_zero

MAX_WHITENED_INPUTS = 128  # every episode sums a product for each pair
_RIDGE = 0.1  # added to each direction's variance, so that none is stretched much more than threefold


def pair_count(inputs: int) -> int:
    return inputs * (inputs + 1) // 2


class Whitening(NamedTuple):
    products: Array  # the mean of each pair's, in the order of `np.tril_indices`
    mixing: Array  # a symmetric float32 matrix

    @classmethod
    def empty(cls, inputs: int) -> "Whitening":
        return cls(np.zeros(pair_count(inputs)), np.eye(inputs, dtype=np.float32))

    def blended(self, products: Array, share: float) -> "Whitening":
        """ZCA (Bell and Sejnowski 1997). Of all whitenings it changes the inputs least, and so keeps their meaning."""
        products, moments = (1 - share) * self.products + share * products, np.zeros(self.mixing.shape)
        moments[np.tril_indices(len(moments))] = products
        sizes = one_if_zero(np.sqrt(moments.diagonal()))
        correlation = moments / np.outer(sizes, sizes)
        np.fill_diagonal(correlation, 1)
        variances, directions = np.linalg.eigh(correlation, UPLO="L")
        stretched = directions * np.sqrt((1 + _RIDGE) / (variances + _RIDGE))
        return Whitening(products, np.einsum("ik,jk->ij", stretched, directions).astype(np.float32))
