"""The LSTM on lanes, with a member in each."""

from functools import cached_property

import numpy as np

from evorun.compiler.lanes import Floats, Lanes, Slots, Zero, inlined, local
from evorun.compiler.maths import tanh
from evorun.networks.base import Network, OnLanes
from evorun.networks.mlp_lanes import MAX_NEURONS, linear_layer
from evorun.networks.mlp_network import Layer
from evorun.support.errors import Unsupported


@inlined
def sigmoid(x: Lanes) -> Lanes:
    return 0.5 + 0.5 * tanh(0.5 * x)


class LstmNetwork(Network):
    batched_from = 1_500_000  # as for the MLP

    def layers(self) -> tuple[Layer, Layer]:
        units = self.options["units"]
        gates = _layer(self.inputs + units, 4 * units, 0)
        return gates, _layer(units, self.outputs, gates.end)

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        return self.layers()[-1].end, 2 * self.options["units"]

    def on_lanes(self, width: int, on_gpu: bool = False) -> OnLanes:
        units, input_size, lanes = self.options["units"], self.inputs, 1 if on_gpu else width
        if 4 * units > MAX_NEURONS:
            raise Unsupported(f"a compiled LSTM has at most {MAX_NEURONS // 4:,} units")
        zero, signal_size, gate_count = Zero("float32", lanes), input_size + units, 4 * units
        open_gates, read_out = (linear_layer(layer, lanes, stride=width) for layer in self.layers())

        @inlined
        def forward(weights: Floats, inputs: Slots[Lanes], memory: Slots[Lanes], outputs: Slots[Lanes]) -> None:
            """The memory is what the cell shows, and then what it holds."""
            signals, gates = local(zero, signal_size), local(zero, gate_count)
            for i in range(signal_size):
                signals[i] = inputs[i] if i < input_size else memory[i - input_size]
            open_gates(weights, signals, gates)
            for j in range(units):
                write, keep, news, show = gates[j], gates[units + j], gates[2 * units + j], gates[3 * units + j]
                memory[units + j] = sigmoid(keep) * memory[units + j] + sigmoid(write) * tanh(news)
                memory[j] = sigmoid(show) * tanh(memory[units + j])
            read_out(weights, memory, outputs)

        return OnLanes(forward, np.arange(self.size) * width, self.size * width, signal_size + 8 * units)


def _layer(inputs: int, outputs: int, at: int) -> Layer:
    return Layer(inputs, outputs, False, at, at + inputs * outputs, at + (inputs + 1) * outputs)
