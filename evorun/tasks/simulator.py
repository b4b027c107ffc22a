"""The base class of tasks that are written once, and run both as plain Python and compiled."""

import contextlib
import functools
import itertools
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from evorun.compiler.symbols import USE_PICK, Untraceable
from evorun.support.errors import UsageError
from evorun.tasks.draws import KEY_RANGE, NORMAL, UNIFORM, Draws, StepNoise, Stream

_LIBRARIES = [Path(__file__).resolve().parents[1], Path(np.__file__).resolve().parent, Path(contextlib.__file__)]


class Simulator(gym.Env[Any, Any]):
    """A subclass has an `action_space`, `start` and `advance`. All that changes in an episode is in its state."""

    state: Any

    def start(self, random: Draws) -> Any:
        """The first state: numbers and arrays, which are joined into one flat array."""
        raise Untraceable("define start(self, random), which returns the first state.")

    def observe(self, state: Any) -> Any:
        return state

    def advance(self, state: Any, action: Any, random: Draws) -> tuple[Any, ...]:
        """The next state, the reward, whether the episode has ended, and optionally a dict of measures."""
        raise Untraceable("define advance(self, state, action, random), which returns (state, reward, terminated).")

    @functools.cached_property
    def observation_space(self) -> gym.Space[Any]:  # type: ignore[override]
        generator = np.random.default_rng(0)
        with naming_the_line(self.start):
            state = flat(self.start(Draws(generator.random, generator.standard_normal))).astype(float)
            return gym.spaces.Box(-np.inf, np.inf, flat(self.observe(state)).shape)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        gym.Env.reset(self, seed=seed)
        self._clear()
        self._key: Any = None
        self._steps, self._noise = 0, dict[Stream, StepNoise]()
        with naming_the_line(self.start):
            self.state = flat(self.start(Draws(self.np_random.random, self.np_random.standard_normal))).astype(float)
            return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        action = np.array(action, float) if self.action_space.shape else np.int64(action)
        uniforms, normals = itertools.count(1), itertools.count(1)
        random = Draws(lambda: 1 - self._draw(UNIFORM, next(uniforms)), lambda: self._draw(NORMAL, next(normals)))
        with naming_the_line(self.advance):
            state, reward, terminated, measures = unpacked(self.advance(self.state, action, random))
            if terminated not in (0, 1):
                raise Untraceable(f"it must return (state, reward, terminated), but terminated is {terminated:g}.")
            self.state, self._steps = state.astype(float), self._steps + 1
            info = {name: float(value) for name, value in measures.items()}
            return self._observation(), float(reward), bool(terminated), False, info

    def whole_state(self) -> Any:
        """With what its noise depends on."""
        return np.concatenate([self.state, self._episodes_key(), [self._steps]])

    def _clear(self) -> None:
        """Whatever a simulator of ours keeps beside the state."""

    def _observation(self) -> Any:
        space = self.observation_space
        observation = flat(self.observe(self.state.copy())).astype(space.dtype).reshape(space.shape)
        return observation[()] if isinstance(space, gym.spaces.Discrete) else observation

    def _episodes_key(self) -> Any:
        """Drawn late, so that a task without noise uses `np_random` just as `start` says."""
        if self._key is None:
            self._key = np.floor(self.np_random.random(2) * KEY_RANGE)
        return self._key

    def _draw(self, stream: Stream, count: int) -> Any:
        if stream not in self._noise:
            self._noise[stream] = StepNoise(stream, self._episodes_key())
        return self._noise[stream].row(self._steps, count)[-1]


def flat(values: Any) -> Any:
    if values is None or isinstance(values, Mapping | str):
        raise Untraceable(f"it must return numbers, arrays or a list of those, but returned {type(values).__name__}.")
    return np.concatenate(values if isinstance(values, list | tuple) else [values], axis=None)


def unpacked(result: Any) -> tuple[Any, Any, Any, dict[str, Any]]:
    """What `advance` has returned."""
    if not (isinstance(result, tuple) and len(result) in (3, 4) and isinstance((*result, {})[3], Mapping)):
        raise Untraceable("advance must return (state, reward, terminated), and may add a dict of measures.")
    (state, reward, terminated), measures = result[:3], dict[str, Any](*result[3:])
    singles = {name: _single(f"the measure {name}", value) for name, value in measures.items()}
    return flat(state), _single("the reward", reward), _single("terminated", terminated), singles


def _single(name: str, value: Any) -> Any:
    if (values := flat(value)).size != 1:
        raise Untraceable(f"{name} must be one number, but is {values.size}. Use np.sum, np.any or an index.")
    return values[0]


@contextlib.contextmanager
def naming_the_line(method: Any) -> Iterator[None]:
    """Puts a failure at the innermost line that is the user's, or else at the start of that method."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not any(map(Path(frame.filename).resolve().is_relative_to, _LIBRARIES))]
        code = method.__code__
        place = own[-1] if own else traceback.FrameSummary(code.co_filename, code.co_firstlineno, code.co_name)
        raise UsageError(f"{place.filename}, line {place.lineno}: {place.line}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    reason = " ".join(str(error).split()).rstrip(".")
    if isinstance(error, Untraceable):
        return f"{reason}."
    if isinstance(error, IndexError) and "out of" in reason:
        return f"{reason}. Count from 0; the state has as many numbers as start returns."
    if isinstance(error, IndexError) or "to dtype('int64')" in reason or "array objects" in reason:
        return f"an index must be a fixed whole number. {USE_PICK} For a mask, use np.where."
    return f"{type(error).__name__}: {reason}."
