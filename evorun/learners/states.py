"""A learner's state: nested plain data, tensors, and NumPy's scalars and arrays."""

from typing import Any

import numpy as np
import torch

from evorun.support.errors import UsageError

_PLAIN = (bool, int, float, complex, str, type(None))
_ARRAY, _SCALAR = "NumPy array", "NumPy scalar"


def snapshot(state: Any) -> Any:
    """As `copy.deepcopy`, which on small tensors would take longer than a compiled generation."""
    if isinstance(state, dict):
        return {key: snapshot(value) for key, value in state.items()}
    if type(state) in (list, tuple):
        return type(state)(map(snapshot, state))
    return (
        state.clone() if isinstance(state, torch.Tensor) else state.copy() if isinstance(state, np.ndarray) else state
    )


def storable(state: Any, name: str = "") -> Any:
    """In a form that loads safely and without a GPU. torch would save anything, and fail when the run resumes."""
    if isinstance(state, dict) and not hasattr(state, "default_factory"):
        if odd := [key for key in state if type(key) not in _PLAIN]:
            raise _refusal(f"a key of {name}", odd[0])
        return {key: storable(value, f"{name}.{key}".lstrip(".")) for key, value in state.items()}
    if type(state) in (list, tuple):
        return type(state)(storable(value, f"{name}.{index}") for index, value in enumerate(state))
    if isinstance(state, torch.Tensor):
        return state.cpu()
    if isinstance(state, np.ndarray | np.generic) and state.dtype.kind in "biufc":
        return {_SCALAR if isinstance(state, np.generic) else _ARRAY: torch.from_numpy(np.array(state))}
    if type(state) in _PLAIN:
        return state
    raise _refusal(name, state)


def restored(stored: Any) -> Any:
    """The inverse of `storable`."""
    if isinstance(stored, dict):
        if _ARRAY in stored:
            return stored[_ARRAY].numpy()
        if _SCALAR in stored:
            return stored[_SCALAR].numpy()[()]
        return {key: restored(value) for key, value in stored.items()}
    return type(stored)(map(restored, stored)) if type(stored) in (list, tuple) else stored


def _refusal(name: str, value: Any) -> UsageError:
    return UsageError(
        f"{name} is a {type(value).__name__}, but state_dict may hold only tensors, NumPy's numbers and plain data."
    )
