"""An MLP's forward pass, in two arrangements of its weights.

`_across_members` gives each lane a member of its own. That is fastest until the lanes' weights
together outgrow the processor's cache; from there `_within_member` plays one member at a time and
spreads each layer's neurons over the lanes.
"""

from collections.abc import Callable

import numpy as np

from evorun.compiler.lanes import (
    Floats,
    Integers,
    Lanes,
    Slots,
    Zero,
    convert,
    inlined,
    lane_sum,
    lane_value,
    load,
    local,
    sqrt,
    store,
)
from evorun.compiler.maths import maximum, tanh
from evorun.networks.base import Forward, OnLanes
from evorun.networks.mlp_network import LAYER_NORM_EPS, Layer, MlpNetwork
from evorun.support.errors import Unsupported

_MAX_NEURONS = 4096  # of all layers: their activations live on the thread's stack
NEURONS_PER_VECTOR = 8


@inlined
def relu(x: Lanes) -> Lanes:
    return maximum(0.0, x)


@inlined
def softsign(x: Lanes) -> Lanes:
    return x / (1.0 + abs(x))


_ACTIVATIONS = {"tanh": tanh, "relu": relu, "softsign": softsign}


def arranged(network: MlpNetwork, width: int, stride: int) -> OnLanes:
    if (neurons := sum(network.options["hidden"])) > _MAX_NEURONS:
        raise Unsupported(f"compiled policies have at most {_MAX_NEURONS:,} hidden neurons")
    layers, activate = network.layers(), _ACTIVATIONS[network.options["activation"]]
    if stride == 1 and network.fills_lanes_alone:
        return OnLanes(*_within_member(layers, activate), stack_floats=0)
    forward = _across_members(layers, activate, width, stride)
    return OnLanes(forward, np.arange(network.size) * stride, network.size * stride, stack_floats=neurons)


def _across_members(layers: list[Layer], activate: Callable[[Lanes], Lanes], width: int, stride: int) -> Forward:
    forward = _linear(layers[-1], width, stride)
    for layer in reversed(layers[:-1]):
        forward = _hidden_layer(layer, width, stride, activate, forward)
    return forward


def _linear(layer: Layer, width: int, stride: int) -> Forward:
    zero = Zero("float32", width)
    # Neurons summed side by side, so that no addition waits for the one before it.
    group = max(size for size in (4, 3, 2, 1) if layer.outputs % size == 0)

    @inlined
    def linear(weights: Floats, inputs: Slots[Lanes], outputs: Slots[Lanes]) -> None:
        sums = local(zero, group)
        for first in range(0, layer.outputs, group):
            for k in range(group):
                sums[k] = load(zero, weights, (layer.bias_at + first + k) * stride)
            for i in range(layer.inputs):
                for k in range(group):
                    at = layer.weight_at + (first + k) * layer.inputs + i
                    sums[k] += load(zero, weights, at * stride) * inputs[i]
            for k in range(group):
                outputs[first + k] = sums[k]

    return linear


def _hidden_layer(layer: Layer, width: int, stride: int, activate: Callable[[Lanes], Lanes], rest: Forward) -> Forward:
    zero, size, linear = Zero("float32", width), layer.outputs, _linear(layer, width, stride)

    @inlined
    def forward(weights: Floats, inputs: Slots[Lanes], outputs: Slots[Lanes]) -> None:
        neurons = local(zero, size)
        linear(weights, inputs, neurons)
        if layer.normalized:
            _standardize(neurons)
            for j in range(size):
                gain = load(zero, weights, (layer.bias_at + size + j) * stride)
                neurons[j] = neurons[j] * gain + load(zero, weights, (layer.bias_at + 2 * size + j) * stride)
        for j in range(size):
            neurons[j] = activate(neurons[j])
        rest(weights, neurons, outputs)

    return forward


@inlined
def _standardize(neurons: Slots[Lanes]) -> None:
    mean = variance = convert(neurons[0], 0.0)
    for j in range(len(neurons)):
        mean += neurons[j] * (1 / len(neurons))
    for j in range(len(neurons)):
        neurons[j] -= mean
        variance += neurons[j] * neurons[j]
    scale = 1.0 / sqrt(variance * (1 / len(neurons)) + LAYER_NORM_EPS)
    for j in range(len(neurons)):
        neurons[j] *= scale


def _within_member(layers: list[Layer], activate: Callable[[Lanes], Lanes]) -> tuple[Forward, Integers, int]:
    """For episodes of one lane, and networks with a hidden layer and no layer norm.

    A hidden layer is stored by input, after its biases, padded with zeros to whole vectors and
    followed by room for its activations. The last layer is stored by output, before its biases.
    """
    *hidden, last = layers
    places = np.empty(last.end, np.int64)
    starts, end = [], 0
    for layer in hidden:
        padded = _vectors(layer.outputs) * NEURONS_PER_VECTOR
        grid = end + np.arange(layer.outputs)[:, None] + padded * np.arange(layer.inputs + 1)
        places[layer.weight_at : layer.end] = np.append(grid[:, 1:], grid[:, 0])
        starts.append(end)
        end += padded * (layer.inputs + 2)
    grid = end + padded * np.arange(last.outputs)[:, None] + np.arange(last.inputs)
    places[last.weight_at :] = np.append(grid, end + padded * last.outputs + np.arange(last.outputs))

    rest = _output_by_rows(last, end)
    for layer, start in reversed(list(zip(hidden, starts, strict=True))):
        rest = _hidden_by_columns(layer, start, activate, rest)
    return rest, places, end + (padded + 1) * last.outputs


def _vectors(neurons: int) -> int:
    return -(-neurons // NEURONS_PER_VECTOR)


_NEURONS = Zero("float32", NEURONS_PER_VECTOR)


def _hidden_by_columns(layer: Layer, start: int, activate: Callable[[Lanes], Lanes], rest: Forward) -> Forward:
    vectors, is_first = _vectors(layer.outputs), layer.weight_at == 0
    padded = vectors * NEURONS_PER_VECTOR
    inputs_at = start - _vectors(layer.inputs) * NEURONS_PER_VECTOR
    group = max(size for size in range(1, 13) if vectors % size == 0)  # sums that fit in registers

    @inlined
    def forward(weights: Floats, inputs: Slots[Lanes], outputs: Slots[Lanes]) -> None:
        sums = local(_NEURONS, group)
        for first in range(start, start + padded, group * NEURONS_PER_VECTOR):
            for k in range(group):
                sums[k] = load(_NEURONS, weights, first + k * NEURONS_PER_VECTOR)
            for i in range(layer.inputs):
                signal = lane_value(inputs[i], 0) if is_first else weights[inputs_at + i]
                for k in range(group):
                    sums[k] += load(_NEURONS, weights, first + (i + 1) * padded + k * NEURONS_PER_VECTOR) * signal
            for k in range(group):
                store(weights, first + (layer.inputs + 1) * padded + k * NEURONS_PER_VECTOR, activate(sums[k]))
        rest(weights, inputs, outputs)

    return forward


def _output_by_rows(layer: Layer, start: int) -> Forward:
    padded = _vectors(layer.inputs) * NEURONS_PER_VECTOR

    @inlined
    def forward(weights: Floats, _inputs: Slots[Lanes], outputs: Slots[Lanes]) -> None:
        for j in range(layer.outputs):
            sums: Lanes = _NEURONS
            for i in range(0, padded, NEURONS_PER_VECTOR):
                sums += load(_NEURONS, weights, start + j * padded + i) * load(_NEURONS, weights, start - padded + i)
            outputs[j] = lane_sum(sums) + weights[start + layer.outputs * padded + j]

    return forward
