"""What `reset` and `step` must return. Gymnasium's own checker would also refuse lists, float64 and wide values."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evorun.support.errors import UsageError

_RETURNED = {"reset": ("observation", "info"), "step": ("observation", "reward", "terminated", "truncated", "info")}


def require_form(method: str, result: Any) -> None:
    """Of what `reset` or `step` has returned, apart from the observation."""
    names = _RETURNED[method]
    if not isinstance(result, tuple | list) or len(result) != len(names):
        raise UsageError(f"{method} must return ({', '.join(names)}), but returned {_described(result)}.")
    for name, value in zip(names[1:], result[1:], strict=True):
        if name == "info":
            wanted, fits = "a dict", value is None or isinstance(value, Mapping)
        elif name == "reward":
            wanted, fits = "one number", (numbers := _numbers(value)) is not None and numbers.size == 1
        else:  # a list would always count as true, and so would a reward in the wrong place
            wanted, numbers = "True or False", None if isinstance(value, tuple | list) else _numbers(value)
            fits = value is None or (numbers is not None and numbers.ravel().tolist() in ([0], [1]))
        if not fits:
            raise UsageError(
                f"{method} must return ({', '.join(names)}) with {wanted} as {name}, but that is {_described(value)}."
            )


def require_observation(method: str, space: Space[Any], value: Any, name: str = "observation") -> None:
    if isinstance(space, spaces.Dict):
        if isinstance(value, Mapping) and space.spaces.keys() <= value.keys():
            for key, part in space.spaces.items():
                require_observation(method, part, value[key], f"{name}[{key!r}]")
            return
    elif isinstance(space, spaces.Tuple):
        if isinstance(value, tuple | list | np.ndarray) and len(value) == len(space):
            for index, part in enumerate(space.spaces):
                require_observation(method, part, value[index], f"{name}[{index}]")
            return
    elif _fits(space, value):
        return
    raise UsageError(
        f"the {name} is declared as {space}, but {method} returned {_described(value)}. Make the two agree."
    )


def _fits(space: Space[Any], value: Any) -> bool:
    """Axes of one element, or a flat vector in place of a table, leave the meaning plain."""
    numbers, declared = _numbers(value), np.empty(space.shape or (), bool)
    if numbers is None or numbers.size != declared.size:
        return False
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        above_start = numbers.reshape(declared.shape) - space.start
        count = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return np.asarray(value).dtype.kind in "biu" and bool(np.all((above_start >= 0) & (above_start < count)))
    return numbers.squeeze().shape == declared.squeeze().shape or 1 in (numbers.ndim, declared.ndim)


def _numbers(value: Any) -> Any:
    try:
        return None if value is None else np.asarray(value.detach() if hasattr(value, "detach") else value, float)
    except (TypeError, ValueError):
        return None


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.ndim:
        return f"an array of {value.dtype} with the shape {value.shape}"
    return f"{len(value)} values" if isinstance(value, tuple | list) and len(value) > 1 else reprlib.repr(value)
