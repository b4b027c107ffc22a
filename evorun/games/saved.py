"""A trained player from a checkpoint's policy."""

from typing import Any

from evorun.compute.arrays import HOST
from evorun.games.players import Player, ReflexPlayer, SearchPlayer
from evorun.games.positions import Game
from evorun.policies.saved import unpack_policy


def unpack_player(game: Game, saved: dict[str, Any], device: str = HOST) -> Player:
    """Only a player that searches has batches for a device."""
    policy = unpack_policy(saved)
    return (
        SearchPlayer(game, policy, **saved["search"], device=device)
        if "search" in saved
        else ReflexPlayer(game, policy)
    )
