"""Turns and flips of a board that leave its rules alone. How they move the actions is read from the rules."""

import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorun.games.positions import Encoder, Game, State
from evorun.games.rules import has_chance
from evorun.support.errors import UsageError

NO_ACTION = -1
_QUIET_GAMES = 40  # in a row that show no new action, after which few or none are left to find
_OF_PLANES: dict[str, Callable[[Any], Any]] = {
    "left_right": lambda planes: planes[:, :, ::-1],
    "up_down": lambda planes: planes[:, ::-1],
    "half_turn": lambda planes: planes[:, ::-1, ::-1],
    "diagonal": lambda planes: planes.swapaxes(1, 2),
}


class Symmetry(NamedTuple):
    """Where each input and each action of the changed position comes from. One that was never seen has none."""

    inputs: NDArray[np.int64]
    actions: NDArray[np.int64]

    def after(self, first: "Symmetry") -> "Symmetry":
        actions = np.where(self.actions == NO_ACTION, NO_ACTION, first.actions[self.actions])
        return Symmetry(first.inputs[self.inputs], actions)


def symmetries_of(game: Game, names: Sequence[str]) -> list[Symmetry]:
    """Those, all of their combinations, and first the one that changes nothing."""
    encoder = Encoder(game)
    found = [Symmetry(np.arange(np.prod(encoder.shape)), np.arange(game.num_distinct_actions()))]
    stated = [_learned(encoder, name) for name in names]
    for known in found:  # which grows
        for combined in (symmetry.after(known) for symmetry in stated):
            if not any(np.array_equal(combined.inputs, other.inputs) for other in found):
                found.append(combined)
    return found


def _learned(encoder: Encoder, name: str) -> Symmetry:
    """From random games and their mirror images, which also shows that it is a symmetry."""
    game, shape = encoder.game, encoder.shape
    refusal = f"strategy.symmetries has {name}, but {game} %s. Set strategy.symmetries=[]."
    if len(shape) != 3 or has_chance(game):
        raise UsageError(refusal % "is not a game of planes without chance")
    places = _OF_PLANES[name](np.arange(np.prod(shape)).reshape(shape))
    images, generator, quiet_games = dict[int, int](), random.Random(0), 0
    while quiet_games < _QUIET_GAMES:
        known = len(images)
        if places.shape != shape or not _plays_alike(encoder, places.ravel(), images, generator):
            raise UsageError(refusal % "does not have that symmetry")
        quiet_games = quiet_games + 1 if len(images) == known else 0
    sources = np.full(game.num_distinct_actions(), NO_ACTION)
    sources[list(images)], sources[list(images.values())] = list(images.values()), list(images)  # it undoes itself
    return Symmetry(places.ravel(), sources)


def _plays_alike(encoder: Encoder, places: NDArray[np.int64], images: dict[int, int], generator: random.Random) -> bool:
    """In one game. Each action whose image is plain from where it leads is added to `images`."""

    def seen(state: State, order: Any = slice(None)) -> Any:
        result = state.player_return(0) if state.is_terminal() else None
        return result, encoder.inputs(state).ravel()[order].tobytes()

    state, mirror = encoder.game.new_initial_state(), encoder.game.new_initial_state()
    while seen(state, places) == seen(mirror):
        if state.is_terminal():
            return True
        actions, mirrored = state.legal_actions(), mirror.legal_actions()
        taken = {images[action] for action in actions if action in images}
        if len(actions) != len(mirrored) or not taken.issubset(mirrored):
            return False
        options: dict[Any, list[int]] = {}
        for action in set(mirrored) - taken:
            options.setdefault(seen(mirror.child(action)), []).append(action)
        new = {action: options.get(seen(state.child(action), places), []) for action in actions if action not in images}
        images |= {action: fitting[0] for action, fitting in new.items() if len(fitting) == 1}
        action = generator.choice(actions)
        if not all(new.values()):
            return False
        state, mirror = state.child(action), mirror.child(images[action] if action in images else new[action][0])
    return False
