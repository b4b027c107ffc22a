"""Gymnasium spaces: flat vectors in, valid actions out, and a plain-data form for checkpoints."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from evorun.policies.masks import allowed_outputs
from evorun.support.errors import UsageError

Vector = NDArray[np.float32]
LOWEST_OUTPUT = np.finfo(np.float32).min  # of an allowed action, which must beat the masked ones
_UNBOUNDED = 1e30  # environments often write the largest float to mean infinity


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


def observation_encoder(space: Space[Any]) -> Callable[[Any], Vector]:
    """Flattens an observation to float32, with discrete parts one-hot."""
    size, is_box = spaces.flatdim(space), isinstance(space, spaces.Box)

    def encode(observation: Any) -> Vector:
        flat = np.asarray(observation if is_box else spaces.flatten(space, observation), np.float32).ravel()
        if len(flat) != size:  # NumPy would spread a single number over all inputs
            raise UsageError(f"An observation has {len(flat)} numbers, but {space} declares {size}.")
        return flat

    return encode


class ActionDecoder(NamedTuple):
    """`decode` turns any `size` network outputs, NaN included, into an action inside the space."""

    size: int
    decode: Callable[[Vector], Any]
    space: Space[Any]

    def choose(self, outputs: Vector, mask: Any) -> Any:
        if mask is not None:
            outputs = np.where(allowed_outputs(self.space, mask), np.fmax(outputs, LOWEST_OUTPUT), np.float32(-np.inf))
        return self.decode(outputs)


def action_decoder(space: Space[Any]) -> ActionDecoder:
    return ActionDecoder(spaces.flatdim(space), _decoder(space), space)


def _decoder(space: Space[Any]) -> Callable[[Vector], Any]:
    match space:
        case spaces.Box():
            return _box_decoder(space)
        case spaces.Discrete():
            return lambda outputs: space.start + outputs.argmax().astype(space.dtype)
        case spaces.MultiBinary():
            return lambda outputs: (outputs > 0).astype(space.dtype).reshape(space.shape)
        case spaces.MultiDiscrete():
            return _joined([spaces.Discrete(n) for n in space.nvec.flat], partial(_multi_discrete, space))
        case spaces.Tuple():
            return _joined(list(space.spaces), tuple)
    assert isinstance(space, spaces.Dict)
    return _joined(list(space.spaces.values()), lambda parts: dict(zip(space.spaces, parts, strict=True)))


def _multi_discrete(space: spaces.MultiDiscrete, choices: list[int]) -> NDArray[Any]:
    return (space.start + np.reshape(choices, space.shape)).astype(space.dtype)


def _joined(parts: Sequence[Space[Any]], assemble: Callable[[list[Any]], Any]) -> Callable[[Vector], Any]:
    decoders = [action_decoder(part) for part in parts]
    ends = list(accumulate(decoder.size for decoder in decoders))

    def decode(outputs: Vector) -> Any:
        return assemble([d.decode(outputs[end - d.size : end]) for d, end in zip(decoders, ends, strict=True)])

    return decode


def box_mapping(space: spaces.Box) -> tuple[NDArray[Any], ...]:
    """The centre, reach, low and high of `clip(centre + reach·outputs)`: outputs of ±1 reach finite bounds."""
    is_float = np.issubdtype(space.dtype, np.floating)
    working: Any = space.dtype if is_float else np.float64
    limit = min(_UNBOUNDED, float(np.finfo(working).max)) if is_float else 2.0**53
    low, high = (np.clip(bound.reshape(-1).astype(float), -limit, limit) for bound in (space.low, space.high))
    bounded = (low > -limit) & (high < limit)
    centre = np.where(bounded, (low + high) / 2, np.clip(0, low, high)).astype(working)
    reach = np.where(bounded, (high - low) / 2, 1).astype(working)
    return centre, reach, low.astype(working), high.astype(working)


def _box_decoder(space: spaces.Box) -> Callable[[Vector], NDArray[Any]]:
    (centre, reach, low, high), is_float = box_mapping(space), np.issubdtype(space.dtype, np.floating)

    def clip(action: Vector) -> NDArray[Any]:
        return np.fmin(np.fmax(action, low), high)

    def decode(outputs: Vector) -> NDArray[Any]:
        action = clip(centre + reach * outputs)
        return np.asarray(action if is_float else np.rint(action), space.dtype).reshape(space.shape)

    # Most tasks need only the clipping, and each NumPy call is a percent of a MuJoCo step.
    is_unit_vector = space.dtype == np.float32 and len(space.shape) == 1 and not centre.any() and (reach == 1).all()
    return clip if is_unit_vector else decode
