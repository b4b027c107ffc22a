"""An MLP's forward pass, in two arrangements of its weights.

`_across_members` gives each lane a member of its own. That is fastest until the lanes' weights
together outgrow the processor's cache; from there `_within_member` plays one member at a time and
spreads each layer's neurons over the lanes. On a GPU, the lanes are a warp's threads.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from evorun.compiler.lanes import (
    Floats,
    Lanes,
    Slots,
    Zero,
    convert,
    inlined,
    lane_sum,
    lane_value,
    load,
    local,
    rolled,
    sqrt,
)
from evorun.compiler.maths import maximum, tanh
from evorun.compiler.target import WARP, WARP_REGISTERS
from evorun.networks.base import Forward, OnLanes
from evorun.networks.mlp_network import LAYER_NORM_EPS, Layer, MlpNetwork
from evorun.support.errors import Unsupported

MAX_NEURONS = 4096  # of all layers: their activations live on the thread's stack
_NEURONS_PER_VECTOR = 8
Layers: TypeAlias = Callable[[Floats, Slots[Lanes], Slots[Lanes]], None]  # from the inputs to the outputs


@inlined
def relu(x: Lanes) -> Lanes:
    return maximum(0.0, x)


@inlined
def softsign(x: Lanes) -> Lanes:
    return x / (1.0 + abs(x))


ACTIVATIONS = {"tanh": tanh, "relu": relu, "softsign": softsign}


def arranged(network: MlpNetwork, width: int, on_gpu: bool) -> OnLanes:
    if (neurons := sum(network.options["hidden"])) > MAX_NEURONS:
        raise Unsupported(f"compiled policies have at most {MAX_NEURONS:,} hidden neurons")
    layers, activate = network.layers(), ACTIVATIONS[network.options["activation"]]
    if width == 1 and network.fills_lanes_alone:
        return _within_member(layers, activate, on_gpu)
    forward = _across_members(layers, activate, 1 if on_gpu else width, stride=width)
    return OnLanes(
        _without_memory(forward), np.arange(network.size) * width, network.size * width, stack_floats=neurons
    )


def _without_memory(layers: Layers) -> Forward:
    @inlined
    def forward(weights: Floats, inputs: Slots[Lanes], _memory: Slots[Lanes], outputs: Slots[Lanes]) -> None:
        layers(weights, inputs, outputs)

    return forward


def _across_members(layers: list[Layer], activate: Callable[[Lanes], Lanes], width: int, stride: int) -> Layers:
    forward = linear_layer(layers[-1], width, stride)
    for layer in reversed(layers[:-1]):
        forward = _hidden_layer(layer, width, stride, activate, forward)
    return forward


def linear_layer(layer: Layer, width: int, stride: int) -> Layers:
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


def _hidden_layer(layer: Layer, width: int, stride: int, activate: Callable[[Lanes], Lanes], rest: Layers) -> Layers:
    zero, size, linear = Zero("float32", width), layer.outputs, linear_layer(layer, width, stride)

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


def _within_member(layers: list[Layer], activate: Callable[[Lanes], Lanes], on_gpu: bool) -> OnLanes:
    """For episodes of one lane, and networks with a hidden layer and no layer norm.

    A hidden layer is stored by input, after its biases, and padded with zeros to whole vectors. The last layer is
    stored by output, before its biases.
    """
    *hidden, last = layers
    neurons = Zero("float32", WARP if on_gpu else _NEURONS_PER_VECTOR)
    places, starts, end = np.empty(last.end, np.int64), [], 0
    for layer in hidden:
        padded = _vectors(layer.outputs, neurons) * neurons.width
        grid = end + np.arange(layer.outputs)[:, None] + padded * np.arange(layer.inputs + 1)
        places[layer.weight_at : layer.end] = np.append(grid[:, 1:], grid[:, 0])
        starts.append(end)
        end += padded * (layer.inputs + 1)
    grid = end + padded * np.arange(last.outputs)[:, None] + np.arange(last.inputs)
    places[last.weight_at :] = np.append(grid, end + padded * last.outputs + np.arange(last.outputs))

    rest = _output_by_rows(last, end, neurons)
    unrolled = on_gpu and end <= WARP_REGISTERS  # weights can stay in registers only if no loop hides which
    for layer, start in reversed(list(zip(hidden, starts, strict=True))):
        rest = _hidden_by_columns(layer, start, neurons, activate, unrolled, rest)
    size = _vectors(end + (padded + 1) * last.outputs, neurons) * neurons.width
    return OnLanes(
        _without_memory(rest), places, size, stack_floats=sum(_vectors(layer.outputs, neurons) for layer in hidden)
    )


def _vectors(count: int, neurons: Zero) -> int:
    return -(-count // neurons.width)


def _hidden_by_columns(
    layer: Layer, start: int, neurons: Zero, activate: Callable[[Lanes], Lanes], unrolled: bool, rest: Layers
) -> Layers:
    width, vectors = neurons.width, _vectors(layer.outputs, neurons)
    inputs_per_slot = width if layer.weight_at else 1  # the network's own inputs are the episode's one lane
    group = max(size for size in range(1, 13) if vectors % size == 0)  # sums that fit in registers
    is_unrolled = unrolled or inputs_per_slot == 1

    @inlined
    def forward(weights: Floats, inputs: Slots[Lanes], outputs: Slots[Lanes]) -> None:
        sums, activations = local(neurons, group), local(neurons, vectors)
        for first in range(0, vectors, group):
            for k in range(group):
                sums[k] = load(neurons, weights, start + (first + k) * width)
            for slot in range(len(inputs) if is_unrolled else rolled(len(inputs))):
                for lane in range(inputs_per_slot):
                    i = slot * inputs_per_slot + lane
                    if layer.inputs % inputs_per_slot == 0 or i < layer.inputs:
                        signal = lane_value(inputs[slot], lane)
                        for k in range(group):
                            sums[k] += load(neurons, weights, start + ((i + 1) * vectors + first + k) * width) * signal
            for k in range(group):
                activations[first + k] = activate(sums[k])
        rest(weights, activations, outputs)

    return forward


def _output_by_rows(layer: Layer, start: int, neurons: Zero) -> Layers:
    width, vectors = neurons.width, _vectors(layer.inputs, neurons)

    @inlined
    def forward(weights: Floats, inputs: Slots[Lanes], outputs: Slots[Lanes]) -> None:
        for j in range(layer.outputs):
            sums: Lanes = neurons
            for slot in range(vectors):
                sums += load(neurons, weights, start + (j * vectors + slot) * width) * inputs[slot]
            outputs[j] = lane_sum(sums) + weights[start + layer.outputs * vectors * width + j]

    return forward
