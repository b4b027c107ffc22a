"""A network's games against itself, as training examples."""

import random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorun.games.evaluator import Statistics
from evorun.games.matches import Referee
from evorun.games.players import SearchPlayer
from evorun.games.rules import Position, resolve_chance
from evorun.games.search import Evaluator, Thinking, in_lockstep, search

ILLEGAL = -1.0  # in a target policy


class Exploration(NamedTuple):
    root_noise: float
    temperature: float
    sampled_moves: int
    search_value_share: float


class Examples(NamedTuple):
    inputs: NDArray[np.float32]
    policies: NDArray[np.float16]
    values: NDArray[np.float32]  # for the player to move


class Played(NamedTuple):
    examples: Examples
    returns: list[float]  # of player 0
    statistics: Statistics


class _Move(NamedTuple):
    position: Position
    visit_shares: list[float]
    value: float


class SelfPlayer(Referee):
    """What a worker holds, to serve both training and validation."""

    def self_play(
        self, player: SearchPlayer, exploration: Exploration, cache_size: int, seeds: range, batch_size: int
    ) -> Played:
        # A cache of its own, and of one shard since hashes differ by process: the result is a function of the request.
        evaluator = player.make_evaluator(batch_size=batch_size, cache_size=cache_size, cache_shards=1)
        games = in_lockstep(_one_game(player, evaluator, exploration, random.Random(seed)) for seed in seeds)
        moves = [move for history, _ in games for move in history]
        policies = np.full((len(moves), player.game.num_distinct_actions()), ILLEGAL, np.float16)
        for policy, move in zip(policies, moves, strict=True):
            policy[list(move.position.actions)] = move.visit_shares
        inputs = evaluator.encoder.inputs([move.position for move in moves])
        examples = Examples(inputs, policies, np.array([move.value for move in moves], np.float32))
        return Played(examples, [result for _, result in games], evaluator.statistics())


def _one_game(
    player: SearchPlayer, evaluator: Evaluator, exploration: Exploration, generator: random.Random
) -> Thinking[tuple[list[_Move], float]]:
    state, history = player.game.new_initial_state(), []
    resolve_chance(state, generator)
    while not state.is_terminal():
        root = yield from search(
            state, evaluator, player.simulations, player.exploration, generator, exploration.root_noise
        )
        shares = [visits / player.simulations for visits in root.visits]
        history.append(_Move(evaluator.encoder.position(state), shares, root.mean_value()))
        if len(history) <= exploration.sampled_moves and exploration.temperature > 0:
            weights = [(share / max(shares)) ** (1 / exploration.temperature) for share in shares]
            state.apply_action(generator.choices(root.actions, weights)[0])
        else:
            state.apply_action(root.most_visited())
        resolve_chance(state, generator)

    # The search's own estimate is biased, but far less noisy than one game's result.
    results, share = [result / player.game.max_utility() for result in state.returns()], exploration.search_value_share
    targets = [m._replace(value=share * m.value + (1 - share) * results[m.position.player]) for m in history]
    return targets, state.player_return(0)
