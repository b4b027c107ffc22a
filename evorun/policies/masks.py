"""`info["action_mask"]`, as the network's outputs that may be chosen."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from evorun.support.errors import UsageError

MASK_KEY = "action_mask"


def allowed_outputs(space: Space[Any], mask: Any) -> NDArray[np.bool_]:
    """The mask is as Gymnasium's `sample` takes it. That of a `MultiDiscrete` may also be joined into one vector."""
    size = spaces.flatdim(space)
    if mask is None:
        return np.ones(size, bool)
    if isinstance(space, spaces.Dict) and isinstance(mask, dict):
        return np.concatenate([allowed_outputs(part, mask.get(key)) for key, part in space.spaces.items()])
    if isinstance(space, spaces.Tuple) and isinstance(mask, tuple | list) and len(mask) == len(space):
        return np.concatenate([allowed_outputs(*pair) for pair in zip(space.spaces, mask, strict=True)])
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        raise UsageError(
            f'info["{MASK_KEY}"] cannot apply to {space}. Mask only its discrete parts, or rename the key.'
        )
    flags = _joined(mask) if isinstance(space, spaces.MultiDiscrete) else np.asarray(mask).ravel()
    allowed: NDArray[np.bool_] = flags == 1
    if len(flags) != size or np.count_nonzero(flags) != np.count_nonzero(allowed):
        raise UsageError(f'info["{MASK_KEY}"] must be {size} zeros and ones for {space}, but is {flags.tolist()}.')
    return allowed


def _joined(mask: Any) -> NDArray[Any]:
    return np.concatenate(list(map(_joined, mask))) if isinstance(mask, tuple | list) else np.asarray(mask).ravel()


def allowed_rows(space: Space[Any], infos: Mapping[str, Any], count: int) -> NDArray[np.bool_]:
    """For each environment of a vector."""
    return np.array([allowed_outputs(space, info_of(infos, row).get(MASK_KEY)) for row in range(count)])


def info_of(infos: Mapping[str, Any], row: int) -> dict[str, Any]:
    """One environment's part of a vector's `info`."""
    present = (key for key in infos if f"_{key}" not in infos or infos[f"_{key}"][row])
    return {key: _entry(infos[key], row) for key in present if not str(key).startswith("_")}


def _entry(values: Any, row: int) -> Any:
    if isinstance(values, Mapping):
        return info_of(values, row)
    return values[row] if isinstance(values, list | tuple) or getattr(values, "shape", None) else values
