"""An MLP with ReLU that skips the weights of every input and neuron that is zero, as most are after training."""

from typing import Any, NamedTuple

import numpy as np

from evorun.compiler.cache import Kernel
from evorun.compiler.lanes import (
    Floats,
    Indices,
    Slots,
    Zero,
    from_offset,
    inlined,
    lane_bits,
    load,
    local,
    lowest_bit,
    store,
)
from evorun.compiler.maths import maximum
from evorun.games.positions import BLOCK, Positions

MAX_WIDTH = 4096  # of a layer, or of the inputs
_ROWS = 16  # that go through a layer together
_STRIDE = MAX_WIDTH + BLOCK  # not a power of two, at which rows would compete for the same lines of the cache
_ROOM, _ENDS = _ROWS * _STRIDE, _ROWS + 1
_ZERO = Zero("float32", BLOCK)


class Layers(NamedTuple):
    depth: int
    windows: int  # that the first layer is applied to, or 0 if it is applied to the whole input
    places: Indices  # of each window's cells among the inputs
    inputs: Indices  # how many each layer has
    neurons: Indices
    starts: Indices  # of each layer's weights
    weights: Floats  # by block of neurons: each input's weights, and then the biases


class Terms(NamedTuple):
    """The numbers that are not zero in some rows of a signal."""

    ends: Slots[int]  # of each row's, after a 0
    places: Slots[int]  # in a block of weights
    values: Slots[float]


def sparse_network_kernel() -> Kernel:
    def forward(layers_at: tuple[Layers], positions_at: tuple[Positions], start: int, stop: int) -> None:
        layers, positions = layers_at[0], positions_at[0]
        terms = Terms(local(0, _ENDS), local(np.int32(0), _ROOM), local(np.float32(0), _ROOM))
        sums, terms.ends[0] = local(np.float32(0), _ROOM), 0
        for first in range(start, stop, _ROWS):
            rows = min(_ROWS, stop - first)
            for row in range(rows):
                inputs = from_offset(positions.inputs, positions.unknown[first + row] * positions.input_size)
                if layers.windows:
                    _sum_windows(layers, inputs, sums)
                    _list_terms(sums, layers.inputs[1], terms, row)
                else:
                    _list_terms(inputs, layers.inputs[0], terms, row)
            for layer in range(min(layers.windows, 1), layers.depth):
                _sum_terms(layers, layer, terms, rows, sums)
                for row in range(rows if layer + 1 < layers.depth else 0):
                    _list_terms(from_offset(sums, row * _STRIDE), layers.neurons[layer], terms, row)
            for row in range(rows):
                for output in range(positions.output_size):
                    positions.outputs[(first + row) * positions.output_size + output] = sums[row * _STRIDE + output]

    return forward


@inlined
def _sum_windows(layers: Layers, inputs: Floats, sums: Slots[float]) -> None:
    """Densely, since its weights are few and at hand. With two windows at once, the multipliers never wait."""
    cells, features = layers.inputs[0], layers.neurons[0]
    for first in range(0, layers.windows, 2):
        second = min(first + 1, layers.windows - 1)
        # Backwards, since the last block's padding reaches into the next window's sums.
        for neuron in range((features - 1) // BLOCK * BLOCK, -1, -BLOCK):
            weights = from_offset(layers.weights, neuron * (cells + 1))
            of_first = of_second = load(_ZERO, weights, cells * BLOCK)
            for cell in range(cells):
                weight = load(_ZERO, weights, cell * BLOCK)
                of_first += weight * inputs[layers.places[first * cells + cell]]
                of_second += weight * inputs[layers.places[second * cells + cell]]
            store(sums, first * features + neuron, maximum(_ZERO, of_first))
            store(sums, second * features + neuron, maximum(_ZERO, of_second))


@inlined
def _sum_terms(layers: Layers, layer: int, terms: Terms, rows: int, sums: Slots[float]) -> None:
    """All rows use a block of weights while it is in the nearest cache."""
    inputs, floor = layers.inputs[layer], 0.0 if layer + 1 < layers.depth else -np.inf
    for neuron in range(0, layers.neurons[layer], BLOCK):
        weights = from_offset(layers.weights, layers.starts[layer] + neuron * (inputs + 1))
        for row in range(rows):
            total = load(_ZERO, weights, inputs * BLOCK)
            for term in range(terms.ends[row], terms.ends[row + 1]):
                total += load(_ZERO, weights, terms.places[term]) * terms.values[term]
            store(sums, row * _STRIDE + neuron, maximum(floor, total))


@inlined
def _list_terms(signal: Any, size: int, terms: Terms, row: int) -> None:
    """It reads to the end of a block, and ignores what is past `size`."""
    end = terms.ends[row]
    for first in range(0, size, BLOCK):
        left = lane_bits(load(_ZERO, signal, first) != 0)
        if size - first < BLOCK:
            left &= (1 << size - first) - 1
        while left:
            index = first + lowest_bit(left)
            terms.places[end], terms.values[end] = index * BLOCK, signal[index]
            end, left = end + 1, left & left - 1
    terms.ends[row + 1] = end
