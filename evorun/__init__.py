"""A fast, exactly resumable experiment runner for neuroevolution."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evorun.games.players import Player
    from evorun.policies.policy import Policy

__version__ = "0.2.0"
__all__ = ["load_policy"]


def load_policy(
    run: str | PathLike[str], checkpoint: str | PathLike[str] = "best", trust: bool = False
) -> "Policy | Player":
    """Load a run's policy, normalizer and action mapping included. For a game, it acts on OpenSpiel states.

    `checkpoint` is "best", "last" or the path of a checkpoint file. `trust` accepts code that someone else's run names.
    """
    from evorun.runs.evaluation import Trained  # imports torch, which `evorun --help` must not

    trained = Trained(run, checkpoint, trust)
    return trained.problem.agent(trained.saved_policy)
