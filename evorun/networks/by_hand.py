"""An MLP's forward and backward passes in the lane language, with a row of the batch in each lane.

A panel holds `LANES` rows: for each feature in turn, that feature's value in all of them. Panels are `stride` apart.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from evorun.compiler.lanes import (
    Floats,
    Integers,
    Lanes,
    Slots,
    Zero,
    from_offset,
    inlined,
    lane_sum,
    lane_value,
    load,
    local,
    rolled,
    store,
    where,
)
from evorun.networks.mlp_lanes import ACTIVATIONS

LANES, MOST_PANELS = 16, 8
ZERO = Zero("float32", LANES)
_TILE = 6  # sums that are under way at once, which with their operands fill AVX2's registers
_TURNED = MOST_PANELS * LANES * LANES


class Layer(NamedTuple):
    inputs: int
    outputs: int
    weight_at: int  # by output, and then the biases, as torch has them
    feature: int  # of its first output


class Panels(NamedTuple):
    number: int
    stride: int
    signals: Floats
    slopes: Floats  # of the loss, by each signal before its activation


def layer_table(sizes: list[int], first_feature: int) -> Integers:
    """How many layers there are, and then each `Layer`."""
    table, weight_at = [len(sizes) - 1], 0
    for n, (inputs, outputs) in enumerate(pairwise(sizes)):
        table += Layer(inputs, outputs, weight_at, first_feature + sum(sizes[1 : n + 1]))
        weight_at += (inputs + 1) * outputs
    return np.array(table)


@inlined
def layer_of(table: Integers, n: int) -> Layer:
    return Layer(table[4 * n + 1], table[4 * n + 2], table[4 * n + 3], table[4 * n + 4])


@inlined
def _through_relu(slope: Lanes, result: Lanes) -> Lanes:
    return where(result > 0.0, slope, 0.0)


@inlined
def _through_tanh(slope: Lanes, result: Lanes) -> Lanes:
    return slope * (1.0 - result * result)


@inlined
def _through_softsign(slope: Lanes, result: Lanes) -> Lanes:
    return slope * (1.0 - abs(result)) ** 2


_THROUGH = {"relu": _through_relu, "tanh": _through_tanh, "softsign": _through_softsign}


@inlined
def _add_products(sums: Slots[Lanes], places: Slots[int], factors: Any, step: int, vectors: Any, count: int) -> None:
    """Sum t gains vector k times `factors[places[t] + k * step]`, for each k."""
    for k in range(rolled(count)):
        vector = load(ZERO, vectors, k * LANES)
        for t in range(_TILE):
            sums[t] += vector * factors[places[t] + k * step]


@inlined
def _begin_tile(sums: Slots[Lanes], places: Slots[int], first: int, end: int, spacing: int) -> None:
    """A tile that would pass the end repeats its last sum."""
    for t in range(_TILE):
        sums[t], places[t] = ZERO, min(first + t, end - 1) * spacing


@inlined
def _weights_gradient(layer: Layer, source: int, panels: Panels, gradient: Floats) -> None:
    """Here the lanes are inputs, so each block of those is first turned on its side."""
    turned, sums, places = local(np.float32(0), _TURNED), local(ZERO, _TILE), local(0, _TILE)
    for block in range(0, layer.inputs, LANES):
        for p in range(panels.number):
            signals = from_offset(panels.signals, p * panels.stride + (source + block) * LANES)
            for row in range(rolled(LANES)):
                for i in range(LANES):
                    turned[(p * LANES + row) * LANES + i] = signals[i * LANES + row]
        for first in range(0, layer.outputs, _TILE):
            _begin_tile(sums, places, first, layer.outputs, LANES)
            for p in range(panels.number):
                slopes = from_offset(panels.slopes, p * panels.stride + layer.feature * LANES)
                for row in range(LANES):
                    vector = load(ZERO, turned, (p * LANES + row) * LANES)
                    for t in range(_TILE):
                        sums[t] += vector * slopes[places[t] + row]
            for t in range(_TILE):
                at = layer.weight_at + places[t] // LANES * layer.inputs + block
                if block + LANES <= layer.inputs:
                    store(gradient, at, sums[t])
                else:
                    for i in range(layer.inputs - block):
                        gradient[at + i] = lane_value(sums[t], i)
    for j in range(layer.outputs):
        total: Lanes = ZERO
        for p in range(panels.number):
            total += load(ZERO, panels.slopes, p * panels.stride + (layer.feature + j) * LANES)
        gradient[layer.weight_at + layer.inputs * layer.outputs + j] = lane_sum(total)


def passes(activation: str) -> tuple[Callable[..., None], Callable[..., None]]:
    """`source` is the feature of the network's first input."""
    activate, through = ACTIVATIONS[activation], _THROUGH[activation]

    @inlined
    def forward(table: Integers, weights: Floats, source: int, panels: Panels) -> None:
        sums, places = local(ZERO, _TILE), local(0, _TILE)
        for n in range(table[0]):
            inputs, outputs, weight_at, feature = layer_of(table, n)
            own, biases = from_offset(weights, weight_at), from_offset(weights, weight_at + inputs * outputs)
            for p in range(panels.number):
                signals = from_offset(panels.signals, p * panels.stride)
                for first in range(0, outputs, _TILE):
                    _begin_tile(sums, places, first, outputs, inputs)
                    _add_products(sums, places, own, 1, from_offset(signals, source * LANES), inputs)
                    for t in range(_TILE):
                        j = min(first + t, outputs - 1)
                        total = sums[t] + biases[j]
                        store(signals, (feature + j) * LANES, activate(total) if n + 1 < table[0] else total)
            source = feature

    @inlined
    def backward(table: Integers, weights: Floats, source: int, panels: Panels, gradient: Floats, asked: int) -> None:
        """From the outputs' slopes. It fills `gradient`; or if any are `asked`, the slopes of that many last inputs."""
        sums, places = local(ZERO, _TILE), local(0, _TILE)
        for n in range(table[0] - 1, -1, -1):
            layer, below = layer_of(table, n), layer_of(table, n - 1).feature if n else source
            if not asked:
                _weights_gradient(layer, below, panels, gradient)
            own = from_offset(weights, layer.weight_at)
            for p in range(panels.number):
                slopes = from_offset(panels.slopes, p * panels.stride)
                above = from_offset(slopes, layer.feature * LANES)
                for first in range(0 if n else layer.inputs - asked, layer.inputs, _TILE):
                    _begin_tile(sums, places, first, layer.inputs, 1)
                    _add_products(sums, places, own, layer.inputs, above, layer.outputs)
                    for t in range(_TILE):
                        at = (below + places[t]) * LANES
                        result = load(ZERO, panels.signals, p * panels.stride + at)
                        store(slopes, at, through(sums[t], result) if n else sums[t])

    return forward, backward
