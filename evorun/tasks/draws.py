"""The random numbers of a simulator and of `env`'s noise. Plain Python and kernels get the same ones."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evorun.compiler.operations import pick
from evorun.compiler.random import normal_pair, uniform_pair

KEY_RANGE = 2**24  # of each half of an episode's key
NOISE_SLOTS = 3  # in a state: the two halves of the key, and the number of steps taken
_NUMBERS_AT_ONCE = 1024


class Stream(NamedTuple):
    draw_pair: Callable[..., Any]
    first_pair: int


UNIFORM, NORMAL = Stream(uniform_pair, 0), Stream(normal_pair, 2**22)
OBSERVATION_NOISE, ACTION_NOISE = Stream(normal_pair, 2 * 2**22), Stream(normal_pair, 3 * 2**22)


class StepNoise:
    """One episode's, in NumPy. It draws for many steps at once, which takes hardly longer than for one."""

    def __init__(self, stream: Stream, key: Any) -> None:
        self._stream, self._key = stream, np.reshape(key, (2, 1, 1))
        self._first_step, self._table = 0, np.empty((0, 0))

    def row(self, step: int, size: int) -> Any:
        if not (0 <= step - self._first_step < len(self._table) and size <= self._table.shape[1]):
            pairs = self._stream.first_pair + np.arange(max(4, 2 ** (size - 1).bit_length() // 2), dtype=float)
            steps = step + np.arange(1 + _NUMBERS_AT_ONCE // len(pairs), dtype=float)
            halves = self._stream.draw_pair(*self._key, steps[:, None], pairs)
            self._first_step, self._table = step, np.stack(halves, axis=-1).reshape(len(steps), -1)
        return self._table[step - self._first_step, :size]


class Draws:
    """The `random` of a simulator's methods. These are NumPy's `Generator`'s, with the same arguments."""

    def __init__(self, uniform: Callable[[], Any], normal: Callable[[], Any]) -> None:
        self._uniform, self._normal = uniform, normal

    def random(self, size: Any = None) -> Any:
        return _filled(self._uniform, size)

    def standard_normal(self, size: Any = None) -> Any:
        return _filled(self._normal, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * self.random(size or np.broadcast(low, high).shape)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + np.multiply(scale, self.standard_normal(size or np.broadcast(loc, scale).shape))

    def integers(self, low: Any, high: Any = None, size: Any = None) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return np.minimum(np.floor(self.uniform(low, high, size)), np.subtract(high, 1)).astype(int)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return -np.multiply(scale, np.log(np.maximum(1 - self.random(size or np.shape(scale)), 1 / KEY_RANGE)))

    def choice(self, a: Any, *, p: Any = None) -> Any:
        count = a if np.ndim(a) == 0 else len(a)
        ends = np.arange(1, count) / count if p is None else np.cumsum(p)[:-1]
        index = np.sum(self.random() >= ends)
        return index if np.ndim(a) == 0 else pick(a, index)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"random has no {name}. It has random, uniform, normal, standard_normal, integers, exponential and choice; "
            "a binomial is np.sum(random.random(n) < p), and any short table of chances suits choice(n, p=chances)"
        )


def _filled(draw: Callable[[], Any], size: Any) -> Any:
    if size in (None, ()):
        return draw()
    return np.concatenate([draw() for _ in range(math.prod(np.atleast_1d(size)))], axis=None).reshape(size)
