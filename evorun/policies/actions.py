"""From a network's outputs to valid actions. It serves arrays and tensors, with any leading axes."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from evorun.compute.arrays import Array, library_of
from evorun.networks.base import Vector
from evorun.policies.masks import allowed_outputs

_LOWEST_OUTPUT = float(np.finfo(np.float32).min)
UNBOUNDED = 1e30  # environments often write the largest float to mean infinity
Decode = Callable[[Array], Any]


def action_chooser(space: Space[Any]) -> Callable[[Vector, Any], Any]:
    """From one step's outputs and its `info["action_mask"]`, or None, to its action."""
    decode = decoder(space)
    return lambda outputs, mask: decode(outputs if mask is None else masked(outputs, allowed_outputs(space, mask)))


def masked(outputs: Array, allowed: Array) -> Array:
    """Every allowed output, NaN included, then beats every other."""
    xp = library_of(outputs)
    return xp.where(allowed, xp.where(outputs > _LOWEST_OUTPUT, outputs, _LOWEST_OUTPUT), -math.inf)


def decoder(space: Space[Any], xp: Any = np) -> Decode:
    """What turns any `flatdim(space)` outputs, NaN included, into an action inside the space. `xp` may be torch."""
    if isinstance(space, spaces.Dict):
        parts = _each(list(space.spaces.values()), xp)
        return lambda outputs: dict(zip(space.spaces, parts(outputs), strict=True))
    if isinstance(space, spaces.Tuple):
        return _each(list(space.spaces), xp)
    dtype, shape = getattr(xp, str(space.dtype)), space.shape or ()

    def in_space(flat: Array) -> Array:
        return xp.asarray(flat, dtype=dtype).reshape((*flat.shape[:-1], *shape))

    match space:
        case spaces.Box():
            return _box_decoder(space, xp, in_space)
        case spaces.Discrete():
            if (start := int(space.start)) == 0 and space.dtype == np.int64:  # the usual one, in one call
                return lambda outputs: outputs.argmax(-1)
            return lambda outputs: xp.asarray(outputs.argmax(-1) + start, dtype=dtype)[()]
        case spaces.MultiDiscrete():
            choices = zip(space.nvec.flat, space.start.flat, strict=True)
            each = _each([spaces.Discrete(count, start=start) for count, start in choices], xp)
            return lambda outputs: in_space(xp.stack(each(outputs), -1))
    return lambda outputs: in_space(outputs > 0)


def _each(parts: list[Space[Any]], xp: Any) -> Decode:
    ends = list(accumulate(map(spaces.flatdim, parts)))
    pieces = [(decoder(part, xp), slice(*span)) for part, *span in zip(parts, [0, *ends], ends, strict=False)]
    return lambda outputs: tuple(decode(outputs[..., span]) for decode, span in pieces)


def box_mapping(space: spaces.Box) -> tuple[NDArray[Any], ...]:
    """The centre, reach, low and high of `clip(centre + reach·outputs)`: outputs of ±1 reach finite bounds."""
    is_float = np.issubdtype(space.dtype, np.floating)
    working: Any = space.dtype if is_float else np.float64
    limit = min(UNBOUNDED, float(np.finfo(working).max)) if is_float else 2.0**53
    low, high = (np.clip(bound.reshape(-1).astype(float), -limit, limit) for bound in (space.low, space.high))
    bounded = (low > -limit) & (high < limit)
    centre = np.where(bounded, (low + high) / 2, np.clip(0, low, high)).astype(working)
    reach = np.where(bounded, (high - low) / 2, 1).astype(working)
    return centre, reach, low.astype(working), high.astype(working)


def _box_decoder(space: spaces.Box, xp: Any, in_space: Decode) -> Decode:
    (centre, reach, low, high), is_float = map(xp.asarray, box_mapping(space)), np.issubdtype(space.dtype, np.floating)
    at_least = np.fmax if xp is np else lambda action, bound: action.where(action > bound, bound)  # ONNX has no fmax

    def clip(action: Array) -> Array:
        return xp.minimum(at_least(action, low), high)  # NaN becomes `low`

    def stretch(outputs: Array) -> Array:
        return clip(centre + reach * outputs)

    # Most tasks need only part of this, and each NumPy call is a percent of a MuJoCo step.
    if space.dtype == np.float32 and len(space.shape) == 1:
        return stretch if centre.any() or (reach != 1).any() else clip
    return lambda outputs: in_space(stretch(outputs) if is_float else stretch(outputs).round())
