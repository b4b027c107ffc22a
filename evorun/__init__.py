"""A fast, exactly resumable experiment runner for neuroevolution."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evorun.api.minimizing import minimize
    from evorun.api.runs import evaluate, load_policy, resume, train

__version__ = "0.2.0"
__all__ = ["evaluate", "load_policy", "minimize", "resume", "train"]


def __getattr__(name: str) -> Any:
    """They import torch, which `evorun --help` must not."""
    if name not in __all__:
        raise AttributeError(f"module 'evorun' has no attribute {name!r}")
    return getattr(importlib.import_module(f"evorun.api.{'minimizing' if name == 'minimize' else 'runs'}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
