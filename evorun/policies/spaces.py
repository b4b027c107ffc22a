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
