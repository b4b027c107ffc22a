"""Gymnasium spaces: observations as flat vectors, and a plain-data form for checkpoints."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evorun.networks.base import Vector
from evorun.support.errors import UsageError


def describe(space: Space[Any]) -> dict[str, Any]:
    """The space as plain data. Refuses the kinds that a fixed-size network cannot read or produce."""
    match space:
        case spaces.Box():
            low, high = (b.flat[0] if (b == b.flat[0]).all() else b for b in (space.low, space.high))
            shape, dtype = list(map(int, space.shape)), str(space.dtype)
            return {"kind": "Box", "low": low.tolist(), "high": high.tolist(), "shape": shape, "dtype": dtype}
        case spaces.Discrete():
            return {
                "kind": "Discrete",
                "n": int(space.n),
                "start": int(space.start),
                "dtype": str(space.dtype),
            }
        case spaces.MultiDiscrete():
            nvec, start = space.nvec.tolist(), space.start.tolist()
            return {"kind": "MultiDiscrete", "nvec": nvec, "start": start, "dtype": str(space.dtype)}
        case spaces.MultiBinary():
            return {"kind": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case spaces.Tuple():
            return {"kind": "Tuple", "parts": [describe(part) for part in space.spaces]}
        case spaces.Dict():
            return {"kind": "Dict", "parts": [[key, describe(part)] for key, part in space.spaces.items()]}
    raise UsageError(
        f"The environment uses a {type(space).__name__} space, which evorun does not support. Wrap it to use "
        "Box, Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of those."
    )


def restore(description: dict[str, Any]) -> Space[Any]:
    options = dict(description)
    match options.pop("kind"):
        case "Box":
            shape, dtype = options["shape"], options["dtype"]
            low, high = (np.full(shape, options[bound], dtype) for bound in ("low", "high"))
            return spaces.Box(low, high, dtype=dtype)
        case "Tuple":
            return spaces.Tuple([restore(part) for part in options["parts"]])
        case "Dict":
            return spaces.Dict([(key, restore(part)) for key, part in options["parts"]])
        case "Discrete" | "MultiDiscrete" | "MultiBinary" as kind:
            space: Space[Any] = getattr(spaces, kind)(**options)
            return space
    raise UsageError(f"This checkpoint has a space of the unknown kind {description['kind']!r}.")


def layout_of(space: Space[Any]) -> Any:
    """Equal for two spaces that one policy can serve: a Box may have other bounds."""
    if isinstance(space, spaces.Dict):
        return [(key, layout_of(part)) for key, part in space.spaces.items()]
    if isinstance(space, spaces.Tuple):
        return tuple(map(layout_of, space.spaces))
    return space.shape if isinstance(space, spaces.Box) else describe(space) | {"dtype": None}


def batch_size(space: Space[Any], observation: Any) -> int | None:
    """None for a single observation. A batch is as a vector environment gives it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        first: Any = next(iter(space.spaces)) if isinstance(space, spaces.Dict) else 0
        return batch_size(space[first], observation[first])
    shape = np.shape(observation)
    return shape[0] if shape and shape[1:] == space.shape else None


def observation_encoder(space: Space[Any], reads: tuple[int, ...] | None = None) -> Callable[[Any], Vector]:
    """Flattens an observation to float32, with discrete parts one-hot."""
    size, is_box = spaces.flatdim(space), isinstance(space, spaces.Box)
    kept = np.array(reads) if reads else None

    def encode(observation: Any) -> Vector:
        flat = np.asarray(observation if is_box else spaces.flatten(space, observation), np.float32).ravel()
        if len(flat) != size:  # NumPy would spread a single number over all inputs
            raise UsageError(f"An observation has {len(flat)} numbers, but {space} declares {size}.")
        return flat if kept is None else flat[kept]

    return encode


def flat_rows(space: Space[Any], observations: Any, count: int) -> Vector:
    """The same for a vector environment's observations."""
    if isinstance(space, spaces.Box):
        return np.asarray(observations, np.float32).reshape(count, spaces.flatdim(space))
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        return np.hstack([flat_rows(part, observations[key], count) for key, part in parts])
    return np.array([spaces.flatten(space, row) for row in observations], np.float32).reshape(
        count, spaces.flatdim(space)
    )
