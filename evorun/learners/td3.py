"""TD3 (Fujimoto et al. 2018): an actor and two critics that learn from stored steps."""

import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from evorun.compiler.cache import load_kernel, packed
from evorun.compute.arrays import Array, aligned_zeros
from evorun.compute.threads import on_threads
from evorun.learners.td3_kernel import CLOSED, HELPING, OF_ACTOR, Networks, Shards, td3_kernel
from evorun.networks.by_hand import LANES, MOST_PANELS, layer_table
from evorun.optim.fused import prepare_for


class Rules(NamedTuple):
    batch_size: int
    discount: float
    target_rate: float
    target_noise: float
    noise_limit: float
    actor_delay: int


class Stepping(NamedTuple):
    make_optimizer: Callable[[nn.Module], Any]
    by_layer: bool  # whether it must see the layers' shapes. One long vector steps sooner.


class _Trained:
    """MLPs of those sizes, one after another in `weights`; with their slow copy and their optimizer."""

    def __init__(self, sizes: list[int], weights: Array, shards: int, stepping: Stepping) -> None:
        self.weights, self.slow = aligned_zeros(len(weights)), aligned_zeros(len(weights))
        self.gradients = aligned_zeros(shards * len(weights)).reshape(shards, -1)
        self.weights[:] = self.slow[:] = weights
        shapes = [shape for inputs, outputs in pairwise(sizes) for shape in ((outputs, inputs), (outputs,))]
        shapes = shapes * (len(weights) // size_of(sizes)) if stepping.by_layer else [(len(weights),)]
        parameters = nn.ParameterList(_parts(self.weights, shapes))
        self._pairs = list(zip(parameters, _parts(self.gradients[0], shapes), strict=True))
        self._tensors = torch.from_numpy(self.weights), torch.from_numpy(self.slow)
        self.optimizer = stepping.make_optimizer(parameters)

    def descend(self) -> None:
        for gradient in self.gradients[1:]:
            self.gradients[0] += gradient
        for parameter, gradient in self._pairs:
            parameter.grad = gradient
        self.optimizer.step()

    def follow(self, rate: float) -> None:
        weights, slow = self._tensors
        slow.lerp_(weights, rate)

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self.weights, "slow": self.slow, "optimizer": self.optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.weights[:], self.slow[:] = state["weights"], state["slow"]
        self.optimizer.load_state_dict(state["optimizer"])


class TD3:
    """The actor has those layer sizes and first weights. The critics' are drawn from `key`."""

    def __init__(
        self,
        sizes: list[int],
        weights: Array,
        activation: str,
        critic_hidden: list[int],
        rules: Rules,
        stepping: Stepping,
        key: int,
    ) -> None:
        self.rules, self.updates, self._activation = rules, 0, activation
        critic_sizes, rows = [sizes[0] + sizes[-1], *critic_hidden, 1], shard_rows(rules.batch_size)
        shards = -(-rules.batch_size // rows)
        actor = self.actor = _Trained(sizes, weights, shards, stepping)
        critics = self.critics = _Trained(critic_sizes, _drawn_twins(critic_sizes, key), shards, stepping)
        columns = 2 * critic_sizes[0] + 2
        self._networks = packed(
            Networks(
                *(layer_table(sizes, columns), layer_table(critic_sizes, columns + sum(sizes[1:]))),
                *(actor.weights, actor.slow, critics.weights, critics.slow),
                *(size_of(sizes), size_of(critic_sizes), sizes[0], sizes[-1]),
                rules.batch_size,
                *(rules.discount, rules.target_noise, rules.noise_limit),
            )
        )
        # A last block of inputs is read whole. An odd count keeps panels off the same lines of the cache.
        stride = LANES * ((columns + sum(sizes[1:]) + sum(critic_sizes[1:]) + LANES) | 1)
        signals, slopes = aligned_zeros(2 * shards * MOST_PANELS * stride).reshape(2, -1)
        self._losses = np.zeros(shards, np.float32)
        results = actor.gradients, critics.gradients, self._losses
        self._shards = packed(Shards(shards, rows, stride, signals, slopes, *results))

    def start(self) -> None:
        self._kernel = load_kernel(td3_kernel, self._activation)
        for trained in (self.actor, self.critics):
            prepare_for(trained.optimizer)

    def learn(self, batches: Array, threads: int) -> None:
        """One update for each batch, which is as `td3_kernel` describes it."""
        board = np.zeros(4 * len(batches) + 3, np.int64)
        find_gradients = functools.partial(self._kernel, self._networks, self._shards, batches, board)

        def lead_or_help(thread: int) -> None:
            if thread:
                return find_gradients(HELPING)
            try:
                for number in range(len(batches)):
                    self._update(find_gradients, number)
            finally:
                board[CLOSED] = True

        on_threads(lead_or_help, min(threads, len(self._losses)))

    def _update(self, find_gradients: Callable[[int], None], batch: int) -> None:
        find_gradients(batch)
        self.critics.descend()
        self.updates += 1
        if self.updates % self.rules.actor_delay == 0:
            find_gradients(OF_ACTOR)
            self.actor.descend()
            self.actor.follow(self.rules.target_rate)
            self.critics.follow(self.rules.target_rate)

    def critic_loss(self) -> float:
        """Of the last batch: the sum of both critics' mean squared errors."""
        return float(self._losses.sum())

    def state_dict(self) -> dict[str, Any]:
        return {"updates": self.updates, "actor": self.actor.state_dict(), "critics": self.critics.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.updates = state["updates"]
        self.actor.load_state_dict(state["actor"])
        self.critics.load_state_dict(state["critics"])


def shard_rows(batch_size: int) -> int:
    """That one thread takes. Shards are the same for any threads, and are added in order, so those change no bit."""
    panels = -(-batch_size // LANES)
    shards = max(-(-panels // MOST_PANELS), 2 if panels > 3 else 1)
    return LANES * -(-panels // shards)


def size_of(sizes: list[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


def _drawn_twins(sizes: list[int], key: int) -> Array:
    """As torch draws a linear layer's."""
    generator = np.random.default_rng(key)
    return np.concatenate([generator.uniform(-1, 1, (a + 1) * b) / a**0.5 for a, b in [*pairwise(sizes)] * 2])


def _parts(vector: Array, shapes: list[Any]) -> list[torch.Tensor]:
    parts = torch.from_numpy(vector).split([int(np.prod(shape)) for shape in shapes])
    return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
