"""The newest examples of self-play, and the gradient of their loss."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from evorun.compute.threads import split_over_threads
from evorun.games.self_play import ILLEGAL, Examples
from evorun.games.symmetries import NO_ACTION, Symmetry
from evorun.networks.linear import outputs_of

SHARD = 512  # examples whose gradient one core takes. It is fixed, so that the cores change no sum.


class Draw(NamedTuple):
    """A part of a batch."""

    rows: Tensor
    symmetry: int


class Replay:
    def __init__(self, size: int, symmetries: list[Symmetry], device: str) -> None:
        self.size, self._device = size, device
        self._symmetries = [[torch.as_tensor(part, device=device) for part in each] for each in symmetries]
        self.columns: list[Tensor] = []  # of `Examples`, oldest row first

    def add(self, parts: Sequence[Examples]) -> None:
        new = [torch.as_tensor(np.concatenate(column)[-self.size :]) for column in zip(*parts, strict=True)]
        old = self.columns or [column[:0].to(self._device) for column in new]
        first = max(0, len(old[0]) + len(new[0]) - self.size)
        pairs = zip(old, new, strict=True)
        self.columns = [torch.cat([kept[first:], added.to(self._device)]) for kept, added in pairs]

    def batches(self, count: int, size: int, shard: int, key: int) -> list[list[Draw]]:
        generator = torch.Generator().manual_seed(key)
        rows = torch.randint(len(self.columns[0]), (count, size), generator=generator).to(self._device)
        turns = torch.randint(len(self._symmetries), (count, -(-size // shard)), generator=generator).tolist()
        return [list(map(Draw, batch.split(shard), chosen)) for batch, chosen in zip(rows, turns, strict=True)]

    def examples(self, draw: Draw) -> tuple[Tensor, Tensor, Tensor]:
        inputs, policies, values = (column.index_select(0, draw.rows) for column in self.columns)
        inputs, policies = inputs.float(), policies.float()
        if draw.symmetry:
            places, sources = self._symmetries[draw.symmetry]
            inputs = inputs.flatten(1).index_select(1, places).view_as(inputs)
            policies = policies[:, sources].masked_fill_(sources == NO_ACTION, ILLEGAL)
        return inputs, policies, values


def set_gradient(
    model: nn.Module, parameters: Sequence[Tensor], replay: Replay, batch: list[Draw], threads: int
) -> Tensor:
    """Returns the batch's mean losses."""
    size, parts = sum(len(draw.rows) for draw in batch), dict[int, tuple[Tensor, ...]]()

    def work(start: int, stop: int) -> None:
        if torch.get_num_threads() > 1:  # each thread has its own setting
            torch.set_num_threads(1)
        for index in range(start, stop):
            losses = _losses(model, *replay.examples(batch[index])) / size
            parts[index] = (losses.detach(), *torch.autograd.grad(losses.sum(), parameters, materialize_grads=True))

    split_over_threads(work, len(batch), threads)
    losses, *gradients = totals = list(parts[0])
    for index in range(1, len(batch)):
        torch._foreach_add_(totals, parts[index])
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient
    return losses


def _losses(model: nn.Module, inputs: Tensor, policies: Tensor, values: Tensor) -> Tensor:
    """Sums of the cross-entropy with the search's policy, among legal actions; and of the value's squared error."""
    outputs = outputs_of(model, inputs)
    log_prior = outputs[:, :-1].masked_fill(policies == ILLEGAL, -1e9).log_softmax(dim=1)
    return torch.stack([-(policies.clamp(min=0) * log_prior).sum(), (outputs[:, -1].tanh() - values).square().sum()])
