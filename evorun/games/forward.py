"""One network's outputs for the unknown rows of a batch."""

import math
from collections.abc import Callable
from itertools import accumulate

import numpy as np
import torch
from torch import nn

from evorun.compiler.cache import load_kernel, packed
from evorun.games.forward_kernel import MAX_WIDTH, Layers, sparse_network_kernel
from evorun.games.positions import BLOCK, Batch
from evorun.networks.mlp import MLP
from evorun.networks.windows import Cut, Windows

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
    """For our MLP with ReLU, and `Windows`. A row's bits do not depend on its batch, which so needs no padding."""

    def __init__(self, module: nn.Module) -> None:
        linears = _linears(module)
        places = next((part.places for part in module.children() if isinstance(part, Cut)), torch.zeros(0, 0))
        blocks = [_in_blocks(linear) for linear in linears]
        layers = Layers(
            depth=len(linears),
            windows=len(places),
            places=places.int().numpy(),
            inputs=np.array([linear.in_features for linear in linears], np.int32),
            neurons=np.array([linear.out_features for linear in linears], np.int32),
            starts=np.array([0, *accumulate(map(len, blocks))], np.int32),
            weights=torch.cat(blocks).numpy(),  # torch aligns it to a cache line
        )
        self._kernel, self._layers = load_kernel(sparse_network_kernel), packed(layers)

    def __call__(self, batch: Batch, start: int, stop: int, padded_to: int) -> None:
        self._kernel(self._layers, batch.packed, start, stop)


def forward_of(module: nn.Module, input_shape: tuple[int, ...], outputs: int, device: str | torch.device) -> Forward:
    by_torch = TorchForward(module, input_shape, device)
    if type(module) not in (MLP, Windows) or torch.device(device).type != "cpu":
        return by_torch
    has_kernel = all(type(part) in (Cut, nn.Flatten, nn.Linear, nn.ReLU) for part in module.children())
    fits = max(math.prod(input_shape), *(max(linear.weight.shape) for linear in _linears(module))) <= MAX_WIDTH
    # A kernel would not notice a network that was made for another game.
    is_for_game = has_kernel and fits and module(torch.zeros(1, *input_shape)).shape == (1, outputs)
    return SparseForward(module) if is_for_game else by_torch


def _linears(module: nn.Module) -> list[nn.Linear]:
    return [part for part in module.children() if isinstance(part, nn.Linear)]


def _in_blocks(linear: nn.Linear) -> torch.Tensor:
    by_neuron = torch.cat([linear.weight, linear.bias[:, None]], dim=1).detach().float()
    padded = nn.functional.pad(by_neuron, (0, 0, 0, -len(by_neuron) % BLOCK))
    return padded.view(-1, BLOCK, padded.shape[1]).mT.flatten()
