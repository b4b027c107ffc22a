"""Games between two players. Game i has the seed S + i, and in even seeds the first player starts."""

import math
import random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorun.compute.workers import Pool
from evorun.games.players import LOCKSTEP, Player
from evorun.games.rules import Game, State, has_chance, resolve_chance
from evorun.games.search import Thinking, in_lockstep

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


def _one_game(player: Player, opponent: Player, seed: int) -> Thinking[tuple[float, int]]:
    state = opening(player.game, seed, player.deterministic and opponent.deterministic)
    generator, seat, moves = random.Random(seed), seed % 2, 0
    resolve_chance(state, generator)
    while not state.is_terminal():
        mover = player if state.current_player() == seat else opponent
        state.apply_action((yield from mover.think(state, generator)))
        resolve_chance(state, generator)
        moves += 1
    return state.player_return(seat), moves


class Referee:
    """What a worker holds."""

    def __init__(self, opponent: Player) -> None:
        self._opponent = opponent

    def match(self, player: Player, seeds: range) -> list[tuple[float, int]]:
        self._opponent.forget()
        return in_lockstep(_one_game(player, self._opponent, seed) for seed in seeds)


def cohorts(first_seed: int, games: int, size: int = LOCKSTEP) -> list[range]:
    """The seeds of games that advance together. Fixed, so that the number of workers changes no batch."""
    seeds = range(first_seed, first_seed + games)
    return [seeds[start : start + size] for start in range(0, games, size)]


def play_match(referees: Pool, player: Player, first_seed: int, games: int) -> Match:
    shared, groups = referees.share(player), cohorts(first_seed, games)
    parts = referees.map("match", ((shared, seeds) for seeds in groups), list(map(len, groups)))
    return Match(*map(np.array, zip(*(game for part in parts for game in part), strict=True)))
