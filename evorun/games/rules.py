"""Loading an OpenSpiel game, and its states as the network sees them."""

import math
import random
import threading
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evorun.support.errors import UsageError, suggestion
from evorun.support.imports import require_extra

Game: TypeAlias = Any
State: TypeAlias = Any


def load_game(name: str, parameters: dict[str, Any]) -> Game:
    """Refuses a game that search and self-play would get wrong, by the property that it lacks."""
    require_extra("games", "open_spiel")
    import pyspiel

    kinds = {kind.short_name: kind for kind in pyspiel.registered_games()}
    short_name = name.partition("(")[0]
    if short_name not in kinds:
        raise UsageError(f"OpenSpiel has no game {short_name}. {suggestion(short_name, kinds)}")
    for key in parameters.keys() - (known := kinds[short_name].parameter_specification).keys():
        raise UsageError(f"{short_name} has no parameter env.kwargs.{key}. {suggestion(key, known) if known else ''}")
    try:
        game = pyspiel.load_game(
            pyspiel.game_parameters_to_string({**pyspiel.game_parameters_from_string(name), **parameters})
        )
    except (pyspiel.SpielError, TypeError) as error:
        raise UsageError(f"Cannot load {name}: {str(error).splitlines()[0]}") from error

    kind, types = game.get_type(), pyspiel.GameType
    properties = {
        "exactly two players": game.num_players() == 2,
        "turns (its players move at once)": kind.dynamics == types.Dynamics.SEQUENTIAL,
        "perfect information": kind.information == types.Information.PERFECT_INFORMATION,
        "zero-sum results": kind.utility == types.Utility.ZERO_SUM,
        "known probabilities for chance": kind.chance_mode != types.ChanceMode.SAMPLED_STOCHASTIC,
        "an observation tensor": kind.provides_observation_tensor,
    }
    if lacking := [wanted for wanted, present in properties.items() if not present]:
        raise UsageError(f"{name} cannot be trained: it lacks {' and '.join(lacking)}.")
    return game


def has_chance(game: Game) -> bool:
    return bool(game.max_chance_outcomes() > 0)


def resolve_chance(state: State, generator: random.Random) -> None:
    while state.is_chance_node():
        outcomes, probabilities = zip(*state.chance_outcomes(), strict=True)
        state.apply_action(generator.choices(outcomes, probabilities)[0])


class Position(NamedTuple):
    """All that the network's answer depends on, and so the cache's key."""

    observation: bytes
    actions: tuple[int, ...]
    player: int


class Encoder:
    """The network's input is the observation tensor, then a plane, or a number, for the player to move."""

    def __init__(self, game: Game) -> None:
        shape = game.observation_tensor_shape()
        self._game, self._size = game, math.prod(shape)
        self.shape = (shape[0] + 1, *shape[1:]) if len(shape) == 3 else (self._size + 1,)
        self._of_thread = threading.local()

    def position(self, state: State) -> Position:
        observer = getattr(self._of_thread, "observer", None)
        if observer is None:
            from open_spiel.python.observation import make_observation

            # It fills a buffer, which is four times as fast as `observation_tensor`'s list.
            observer = self._of_thread.observer = make_observation(self._game)
        player = state.current_player()
        observer.set_from(state, player)
        return Position(observer.tensor.tobytes(), tuple(state.legal_actions()), player)

    def inputs(self, positions: list[Position], rows: int | None = None) -> NDArray[np.float32]:
        """One row a position, padded with zeros to `rows`."""
        observations, _, players = zip(*positions, strict=True)
        batch = np.zeros((rows or len(positions), math.prod(self.shape)), np.float32)
        used = batch[: len(positions)]
        used[:, : self._size] = np.frombuffer(b"".join(observations), np.float32).reshape(-1, self._size)
        used[:, self._size :] = np.array(players)[:, None]
        return batch.reshape(-1, *self.shape)
