"""Games between two players. Game i has the seed S + i, and in even seeds the first player starts."""

import math
import random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorun.compute.workers import Pool
from evorun.games.players import LOCKSTEP, Player
from evorun.games.positions import Game, State
from evorun.games.rules import has_chance, resolve_chance

_DISTINCT_OPENINGS = 50
_Z_95 = 1.959964


class Match(NamedTuple):
    returns: NDArray[np.float64]  # of the first player, in the game's own units
    lengths: NDArray[np.int64]

    def tally(self) -> dict[str, float]:
        """With the share of the points, a draw being half, and Wilson's 95% interval, which draws make cautious."""
        wins, losses, games = int((self.returns > 0).sum()), int((self.returns < 0).sum()), len(self.returns)
        points, prior = (games + wins - losses) / (2 * games), _Z_95**2 / games
        reach = math.sqrt(prior * (points * (1 - points) + prior / 4))
        low, high = ((points + prior / 2 + side * reach) / (1 + prior) for side in (-1, 1))
        counts = {"wins": wins, "draws": games - wins - losses, "losses": losses}
        return {**counts, "points": points, "low": max(low, 0.0), "high": min(high, 1.0)}


def opening(game: Game, seed: int, both_deterministic: bool) -> State:
    """Where nothing else would vary, random first moves, the same for two games with the seats swapped."""
    state = game.new_initial_state()
    if both_deterministic and not has_chance(game):
        generator, variety = random.Random(f"opening {seed // 2}"), 1
        while variety < _DISTINCT_OPENINGS:
            actions = state.legal_actions()
            following = state.child(generator.choice(actions))
            if following.is_terminal():
                break
            state, variety = following, variety * len(actions)
    return state


class _Bout:
    def __init__(self, game: Game, seed: int, both_deterministic: bool) -> None:
        self.state, self.generator = opening(game, seed, both_deterministic), random.Random(seed)
        self.seat, self.moves = seed % 2, 0
        resolve_chance(self.state, self.generator)

    def play(self, action: int) -> None:
        self.state.apply_action(action)
        resolve_chance(self.state, self.generator)
        self.moves += 1


class Referee:
    """What a worker holds."""

    def __init__(self, opponent: Player) -> None:
        self._opponent = opponent

    def match(self, player: Player, seeds: range) -> list[tuple[float, int]]:
        player.forget()
        self._opponent.forget()
        games = [_Bout(player.game, seed, player.deterministic and self._opponent.deterministic) for seed in seeds]
        while not all(game.state.is_terminal() for game in games):
            for side, mover in enumerate((player, self._opponent)):
                if turns := [game for game in games if game.state.current_player() == game.seat ^ side]:
                    actions = mover.moves([game.state for game in turns], [game.generator for game in turns])
                    for game, action in zip(turns, actions, strict=True):
                        game.play(action)
        return [(game.state.player_return(game.seat), game.moves) for game in games]


def cohorts(first_seed: int, games: int, size: int = LOCKSTEP) -> list[range]:
    """The seeds of games that advance together. Fixed, so that the number of workers changes no batch."""
    seeds = range(first_seed, first_seed + games)
    return [seeds[start : start + size] for start in range(0, games, size)]


def play_match(referees: Pool, player: Player, first_seed: int, games: int) -> Match:
    shared, groups = referees.share(player), cohorts(first_seed, games)
    parts = referees.map("match", ((shared, seeds) for seeds in groups), list(map(len, groups)))
    return Match(*map(np.array, zip(*(game for part in parts for game in part), strict=True)))
