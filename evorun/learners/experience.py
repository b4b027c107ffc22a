"""A replay buffer of raw steps, which are normalised only when they are drawn."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from evorun.compute.arrays import Array
from evorun.policies.normalizer import Normalizer, made_finite, standardized
from evorun.policies.policy import PolicySpec
from evorun.populations import GaussianNoise
from evorun.rollouts.tapes import KIND, LAST, REWARD, row_size

_FLOATS_AT_ONCE = 2**18  # of the batches that are drawn together


class Experience:
    """A ring of tapes' rows. A step's next observation is in the next row, which is overwritten after it."""

    def __init__(self, spec: PolicySpec, capacity: int) -> None:
        self._spec, self._rows, self._written = spec, np.zeros((capacity, row_size(spec)), np.float32), 0
        self._is_step = np.zeros(capacity, bool)

    def __len__(self) -> int:
        return int(np.count_nonzero(self._is_step))

    def add(self, tape: Array) -> None:
        self._write(tape[-len(self._rows) :], self._written)
        self._written += min(len(tape), len(self._rows))

    def _write(self, rows: Array, start: int) -> None:
        places = (start + np.arange(len(rows))) % len(self._rows)
        self._rows[places], self._is_step[places] = rows, rows[:, KIND] != LAST

    def batches(self, count: int, size: int, key: int, normalizer: Normalizer) -> Iterator[Array]:
        """Some at a time, as `td3_kernel` takes them."""
        steps, generator = np.flatnonzero(self._is_step), np.random.default_rng(key)
        actions, at_once = self._spec.network.outputs, max(1, _FLOATS_AT_ONCE // (size * self._rows.shape[1]))
        for first in range(0, count, at_once):
            drawn = range(first, min(first + at_once, count))
            places = steps[generator.integers(len(steps), size=len(drawn) * size)]
            now, after = (self._rows.take(at, axis=0, mode="wrap") for at in (places, places + 1))
            noise = GaussianNoise(key).directions(drawn.start, drawn.stop, size * actions).reshape(-1, actions)
            inputs, next_inputs = self._inputs(now, normalizer), self._inputs(after, normalizer)
            rows = np.hstack([inputs, now[:, REWARD - actions : REWARD], next_inputs, noise, now[:, REWARD:]])
            yield rows.reshape(len(drawn), size, -1)

    def _inputs(self, rows: Array, normalizer: Normalizer) -> Array:
        spec = self._spec
        centred = made_finite(rows[:, spec.reads or slice(spec.network.inputs)] - normalizer.shift)
        return standardized(centred, normalizer.scale, normalizer.mixing) if spec.normalize else centred

    def state_dict(self) -> dict[str, Any]:
        """A tensor, unlike an array, is saved without a copy."""
        return {"rows": torch.from_numpy(self._rows[: self._written]), "written": self._written}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._write(state["rows"].numpy(), 0)
        self._written = state["written"]
