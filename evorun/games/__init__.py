"""Two-player games on OpenSpiel's rules: the evaluator, search, self-play and matches."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evorun.games.evaluator import PolicyValueEvaluator

__all__ = ["PolicyValueEvaluator"]


def __getattr__(name: str) -> Any:
    """On demand, so that workers which only need the rules do not import torch."""
    if name not in __all__:
        raise AttributeError(name)
    from evorun.games import evaluator

    return getattr(evaluator, name)
