"""A network's games against itself, as training examples."""

import random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evorun.games.evaluator import Statistics
from evorun.games.matches import Referee
from evorun.games.players import SearchPlayer
from evorun.games.positions import Encoder, Game, State
from evorun.games.rules import resolve_chance
from evorun.games.search import Search, Settings
from evorun.games.trees import NO_NODE

ILLEGAL = -1.0  # in a target policy


class Plan(NamedTuple):
    search: Settings
    lockstep: int
    cache_size: int
    sampled_moves: int
    search_value_share: float
    result_decay: float
    most_examples: int  # that a cohort returns


class Examples(NamedTuple):
    inputs: NDArray[np.float32 | np.uint8]
    policies: NDArray[np.float16]
    values: NDArray[np.float32]  # for the player to move


class Played(NamedTuple):
    examples: Examples
    returns: list[float]  # of player 0
    moves: int
    simulations: int
    statistics: Statistics


class _Turn(NamedTuple):
    """A move of each game under way."""

    games: NDArray[np.int64]
    inputs: NDArray[np.float32]
    sizes: NDArray[np.int32]
    actions: NDArray[np.int32]
    policies: NDArray[np.float32]
    signs: NDArray[np.int32]  # 1 for player 0, and −1
    values: NDArray[np.float32]
    strayed: NDArray[np.bool_]  # from the search's best move
    simulations: NDArray[np.int32]


class SelfPlayer(Referee):
    """What a worker holds, to serve both training and validation."""

    def self_play(self, player: SearchPlayer, plan: Plan, cohorts: list[range]) -> list[Played]:
        """Each cohort starts with an empty cache, so its result does not depend on those that it came with."""
        room = plan.lockstep * plan.search.leaves_at_once
        evaluator = player.make_evaluator(batch_size=room, cache_size=plan.cache_size)
        search, played = Search(evaluator, plan.search, plan.lockstep, padded=False), []
        for seeds in cohorts:
            evaluator.clear_cache()
            evaluator.reset_statistics()
            generator = np.random.default_rng(seeds.start)
            turns, returns = _play(search, player.game, plan, seeds, generator)
            values = _value_targets(turns, np.array(returns) / player.game.max_utility(), plan)
            whole = _Turn._make(map(np.concatenate, zip(*turns, strict=True)))
            examples = _examples(whole, values, evaluator.encoder, plan.most_examples, generator)
            played.append(Played(examples, returns, len(values), int(whole.simulations.sum()), evaluator.statistics()))
        return played


class _Game:
    def __init__(self, game: Game, number: int, dice: random.Random) -> None:
        self.number, self.moves, self.subtree = number, 0, NO_NODE
        self.state: State = game.new_initial_state()
        resolve_chance(self.state, dice)


def _play(
    search: Search, game: Game, plan: Plan, seeds: range, generator: np.random.Generator
) -> tuple[list[_Turn], list[float]]:
    """As a game ends, the next one takes its place."""
    dice, turns, under_way = random.Random(seeds.start), list[_Turn](), list[_Game]()
    games = [_Game(game, number, dice) for number in range(len(seeds))]
    waiting, roots, positions = games[::-1], search.roots, search.starting.positions
    while True:
        while waiting and len(under_way) < plan.lockstep:
            if not (new := waiting.pop()).state.is_terminal():
                under_way.append(new)
        if not (count := len(under_way)):
            return turns, [each.state.player_return(0) for each in games]
        streams = generator.bit_generator.random_raw(count)
        search.run([each.state for each in under_way], streams, [each.subtree for each in under_way], generator)
        best, end = roots.best[:count], positions.starts[count]
        moves = np.where([each.moves < plan.sampled_moves for each in under_way], roots.drawn[:count], best)
        turns.append(
            _Turn(
                games=np.array([each.number for each in under_way]),
                inputs=positions.inputs[:count].copy(),
                sizes=positions.starts[1 : count + 1] - positions.starts[:count],
                actions=positions.actions[:end].copy(),
                policies=roots.policies[:end].copy(),
                signs=1 - 2 * positions.players[:count],
                values=roots.values[:count].copy(),
                strayed=moves != best,
                simulations=roots.spent[:count].copy(),
            )
        )
        actions, subtrees = positions.actions[moves].tolist(), roots.subtrees[moves].tolist()
        for each, action, subtree in zip(under_way, actions, subtrees, strict=True):
            each.state.apply_action(action)
            each.moves, each.subtree = each.moves + 1, subtree
            if each.state.is_chance_node():
                each.subtree = NO_NODE
                resolve_chance(each.state, dice)
        under_way = [each for each in under_way if not each.state.is_terminal()]


def _examples(
    whole: _Turn, values: NDArray[np.float32], encoder: Encoder, most: int, generator: np.random.Generator
) -> Examples:
    policies = np.full((len(values), encoder.game.num_distinct_actions()), ILLEGAL, np.float16)
    policies[np.arange(len(values)).repeat(whole.sizes), whole.actions] = whole.policies
    kept = generator.permutation(len(values))[:most] if len(values) > most else slice(None)
    inputs = whole.inputs[kept].reshape(-1, *encoder.shape)
    with np.errstate(invalid="ignore"):
        small = inputs.astype(np.uint8)  # which most games' observations fit
    return Examples(small if np.array_equal(small, inputs) else inputs, policies[kept], values[kept])


def _value_targets(turns: list[_Turn], results: NDArray[np.float64], plan: Plan) -> NDArray[np.float32]:
    """The search's own estimate is biased, but far less noisy than one game's result."""
    later, targets, share = results.copy(), [], plan.search_value_share
    for turn in reversed(turns):
        outcomes = turn.signs * later[turn.games]
        if plan.result_decay:
            outcomes = np.where(turn.strayed, turn.values, outcomes)
            later[turn.games] = turn.signs * (outcomes + plan.result_decay * (turn.values - outcomes))
        targets.append(share * turn.values + (1 - share) * outcomes)
    return np.concatenate(targets[::-1], dtype=np.float32)
