"""Named tuples as kernels' arguments, and masks as integers."""

from typing import NamedTuple

import numpy as np
import pytest

from evorun.compiler.cache import load_kernel, packed
from evorun.compiler.lanes import Floats, Indices, Zero, lane_bits, load, lowest_bit


class Sieve(NamedTuple):
    values: Floats
    floor: float
    offset: int
    found: Indices


def sieve_kernel(width):
    zero = Zero("float32", width)

    def list_those_above(sieve_at: tuple[Sieve]):
        sieve, count = sieve_at[0], 0
        left = lane_bits(load(zero, sieve.values, 0) > sieve.floor)
        while left:
            sieve.found[count] = sieve.offset + lowest_bit(left)
            count, left = count + 1, left & left - 1

    return list_those_above


@pytest.mark.parametrize("width", [8, 64])
def test_a_kernel_reads_a_record_and_a_masks_bits_are_its_lanes(width):
    values, found = np.random.default_rng(width).normal(size=width).astype(np.float32), np.zeros(width, np.int32)
    values[-1] = 1  # of 64 lanes, the sign bit
    argument = packed(Sieve(values.copy(), 0.25, 100, found))
    load_kernel(sieve_kernel, width)(argument)
    assert found[found > 0].tolist() == (100 + np.flatnonzero(values > 0.25)).tolist()


@pytest.mark.parametrize("wrong", [np.zeros(8), np.zeros(16, np.float32)[::2]])
def test_a_record_refuses_an_array_that_a_kernel_would_misread(wrong):
    with pytest.raises(TypeError, match="float32"):
        packed(Sieve(wrong, 0.0, 0, np.zeros(8, np.int32)))
