"""One network's outputs for the unknown rows of a batch."""

import math
from collections.abc import Callable
from itertools import accumulate

import numpy as np
import torch
from torch import nn

from evorun.compiler.cache import load_kernel, packed
from evorun.games.forward_kernel import BLOCK, MAX_WIDTH, Layers, sparse_network_kernel
from evorun.games.positions import Batch
from evorun.networks.mlp import MLP

Forward = Callable[[Batch, int, int, int], None]


class TorchForward:
    def __init__(self, module: nn.Module, input_shape: tuple[int, ...], device: str | torch.device) -> None:
        self._module, self._input_shape, self._device = module, input_shape, device

    def __call__(self, batch: Batch, start: int, stop: int, padded_to: int) -> None:
        positions = batch.positions
        inputs = np.zeros((padded_to, positions.input_size), np.float32)
        inputs[: stop - start] = positions.inputs[positions.unknown[start:stop]]
        with torch.inference_mode():
            outputs = self._module(torch.from_numpy(inputs).view(-1, *self._input_shape).to(self._device))
        if outputs.shape != (padded_to, positions.output_size):
            raise ValueError(f"the network must return [batch, {positions.output_size}], not {list(outputs.shape)}")
        positions.outputs[start:stop] = outputs.cpu().numpy()[: stop - start]


class SparseForward:
    """For our MLP with ReLU. A row's bits do not depend on its batch, which so needs no padding."""

    def __init__(self, module: nn.Module) -> None:
        linears = [part for part in module.children() if isinstance(part, nn.Linear)]
        blocks = [_in_blocks(linear) for linear in linears]
        weights = torch.cat(blocks).numpy()  # torch aligns it to a cache line
        sizes = [linears[0].in_features, *(linear.out_features for linear in linears)]
        starts = [0, *accumulate(map(len, blocks))]
        self._layers = packed(Layers(len(linears), np.array(sizes, np.int32), np.array(starts, np.int32), weights))
        self._kernel = load_kernel(sparse_network_kernel)

    def __call__(self, batch: Batch, start: int, stop: int, padded_to: int) -> None:
        self._kernel(self._layers, batch.packed, start, stop)


def forward_of(module: nn.Module, input_shape: tuple[int, ...], outputs: int, device: str | torch.device) -> Forward:
    parts = list(module.children())
    linears = [part for part in parts if isinstance(part, nn.Linear)]
    is_sparse = (
        type(module) is MLP
        and all(type(part) in (nn.Flatten, nn.Linear, nn.ReLU) for part in parts)
        and all(linear.weight.is_cpu and max(linear.weight.shape) <= MAX_WIDTH for linear in linears)
        and (linears[0].in_features, linears[-1].out_features) == (math.prod(input_shape), outputs)
    )
    return SparseForward(module) if is_sparse else TorchForward(module, input_shape, device)


def _in_blocks(linear: nn.Linear) -> torch.Tensor:
    by_neuron = torch.cat([linear.weight, linear.bias[:, None]], dim=1).detach().float()
    padded = nn.functional.pad(by_neuron, (0, 0, 0, -len(by_neuron) % BLOCK))
    return padded.view(-1, BLOCK, padded.shape[1]).mT.flatten()
