import json
import random

import numpy as np
import pyspiel
import pytest
import torch
from helpers import ROOT
from open_spiel.python.algorithms import minimax
from torch import nn

from evorun.compiler.cache import packed
from evorun.games import PolicyValueEvaluator, expansion
from evorun.games.boards import board_of
from evorun.games.players import MinimaxPlayer
from evorun.games.positions import TERMINAL, Batch, Encoder
from evorun.games.search import Search, Settings
from evorun.games.trees import Leaves
from evorun.networks.mlp import MLP

MCTX = json.loads((ROOT / "tests/data/mctx_searches.json").read_text())
PUCT, GUMBEL = Settings(1500, 1.5), Settings(1500, 1.5, candidates=16, value_scale=0.3)


def evaluator_of(game, spread=0.0, **options):
    """Without `spread`, its network knows nothing: a value of 0 and an even prior."""
    torch.manual_seed(0)
    network = MLP(Encoder(game).shape, game.num_distinct_actions() + 1, [16], "relu", layer_norm=False)
    nn.init.normal_(network[-1].weight, std=spread)
    return PolicyValueEvaluator(game, network, **options)


def searched(state, settings):
    search = Search(evaluator_of(state.get_game()), settings, 1)
    search.run([state])
    return search


def after_random_moves(game, moves, generator):
    while True:
        state = game.new_initial_state()
        while not state.is_terminal() and (len(state.history()) < moves or state.is_chance_node()):
            state.apply_action(generator.choice(state.legal_actions()))
        if not state.is_terminal():
            return state


def value_for(state, player):
    return minimax.alpha_beta_search(state.get_game(), state, maximizing_player_id=player)[0]


@pytest.mark.parametrize("case", MCTX, ids=lambda case: "{simulations}-{candidates}-{seed}".format(**case))
def test_it_finds_what_mctx_finds(case):
    game, generator = pyspiel.load_game("connect_four"), np.random.default_rng(case["seed"])
    network = nn.Sequential(nn.Flatten(), nn.Linear(168, 8, bias=False))
    network[1].weight.data[:] = torch.tensor(generator.normal(0, 0.1, (8, 168)))
    search = Search(PolicyValueEvaluator(game, network), Settings(case["simulations"], 1.5, case["candidates"], 0.1), 1)
    search.run([game.new_initial_state()], noise=generator)
    if case["candidates"]:
        assert search.roots.tallies[:7].tolist() == case["visits"]
        assert search.roots.policies[:7] == pytest.approx(case["policy"], abs=1e-4)
        assert search.best_actions(1) == [case["action"]]
    else:
        assert search.roots.policies[:7] * case["simulations"] == pytest.approx(case["visits"], abs=0.05)


@pytest.mark.parametrize("settings", [PUCT, GUMBEL])
@pytest.mark.parametrize(("name", "moves"), [("tic_tac_toe", 4), ("tic_tac_toe", 5), ("dots_and_boxes", 7)])
def test_search_and_minimax_pick_moves_that_openspiel_calls_best(name, moves, settings):
    """From both seats; in dots and boxes, a player often moves twice."""
    game, generator = pyspiel.load_game(name), random.Random(0)
    solver = MinimaxPlayer(game) if name == "tic_tac_toe" else None
    for _ in range(10):
        state = after_random_moves(game, moves, generator)
        mover, search = state.current_player(), searched(state, settings)
        for action in search.best_actions(1) + ([solver.move(state, generator)] if solver else []):
            assert value_for(state.child(action), mover) == value_for(state, mover)
        if search.is_solved(0):
            assert search.roots.values[0] == pytest.approx(value_for(state, mover), abs=1e-6)


def test_a_win_is_taken_at_once_and_ends_the_search_and_a_loss_is_put_off():
    state = pyspiel.load_game("tic_tac_toe").new_initial_state()
    for action in (0, 1, 4):
        state.apply_action(action)
    lost = searched(state, PUCT)
    assert (lost.is_solved(0), lost.best_actions(1)) == (True, [8])
    won = searched(state.child(2), GUMBEL)
    assert (won.best_actions(1), won.roots.spent[0]) == ([8], 5)


@pytest.mark.parametrize("settings", [PUCT, GUMBEL])
def test_search_averages_over_dice(settings):
    """One roll is left: five faces of six win, and the other draws."""
    search = searched(pyspiel.load_game("pig(winscore=2,horizon=2)").new_initial_state(), settings)
    assert search.best_actions(1) == [0]
    assert search.roots.values[0] == pytest.approx(5 / 6, abs=0.05)


@pytest.mark.parametrize("name", ["connect_four", "breakthrough(rows=6,columns=5)", "backgammon"])
def test_a_tree_does_not_depend_on_its_neighbours_or_on_the_cache(name):
    game, generator, settings = pyspiel.load_game(name), random.Random(0), GUMBEL._replace(simulations=50)
    states = [after_random_moves(game, moves, generator) for moves in range(1, 9)]
    together = Search(evaluator_of(game, 0.3, batch_size=5, cache_size=7), settings, len(states))
    together.run(states, seeds=range(8))
    for tree, state in enumerate(states):
        alone = Search(evaluator_of(game, 0.3), settings, 1)
        alone.run([state], seeds=tree)
        policy = together.roots.policies[together.starting.moves_of(tree)]
        assert np.array_equal(policy, alone.roots.policies[: len(policy)])


def test_a_kept_subtree_brings_its_visits_and_frees_the_rest():
    game = pyspiel.load_game("connect_four")
    search, state = Search(evaluator_of(game, 0.3), Settings(40, 1.5), 1), game.new_initial_state()
    search.run([state])
    visits = 40
    for _ in range(4):
        move = search.roots.best[0]
        visits = round(search.roots.policies[move] * visits) - 1 + 40
        state.apply_action(search.best_actions(1)[0])
        search.run([state], subtrees=search.roots.subtrees[move])
        nodes = search._nodes
        assert nodes.visits[search.roots.nodes[0], :7].sum() == visits > 40
        assert nodes.capacity - 1 - nodes.free_count[0] == visits + 1


def test_a_network_that_gives_no_numbers_still_gets_legal_moves():
    game = pyspiel.load_game("connect_four")
    network = nn.Sequential(nn.Flatten(), nn.Linear(168, 8))
    nn.init.constant_(network[1].weight, np.nan)
    for settings in (PUCT, GUMBEL):
        search, state = (
            Search(PolicyValueEvaluator(game, network), settings._replace(simulations=30), 1),
            game.new_initial_state(),
        )
        while not state.is_terminal():
            search.run([state])
            assert search.best_actions(1)[0] in state.legal_actions()
            state.apply_action(search.best_actions(1)[0])


def held(batch):
    positions, moves = batch.positions, batch.moves_of(0)
    if positions.players[0] == TERMINAL:
        return positions.values[0]
    return positions.players[0], positions.actions[moves].tolist(), positions.inputs[0].tolist()


@pytest.mark.parametrize(
    "name",
    [
        "connect_four",
        "connect_four(egocentric_obs_tensor=True)",
        "connect_four(rows=4,columns=5,x_in_row=3)",
        "othello",
    ],
)
def test_compiled_rules_are_openspiels_move_by_move(name):
    game, generator, results = pyspiel.load_game(name), random.Random(0), set()
    rules, ours, theirs = expansion.BoardExpander(board_of(game)), Batch(Encoder(game), 1), Batch(Encoder(game), 1)
    leaves = Leaves(*np.ones((5, 1), np.int32))
    rules.grow(2)
    for number in range(300):
        state = after_random_moves(game, number % 5, generator)
        ours.fill([state])
        rules.plant(leaves.nodes, [state], ours)
        while not state.is_terminal():
            leaves.actions[0] = generator.choice(state.legal_actions())
            state.apply_action(leaves.actions[0])
            rules.reach(leaves, packed(leaves), ours)
            theirs.fill([state])
            assert held(ours) == held(theirs)
        results.add(state.player_return(0))
    assert results >= {-1, 1}


def test_a_board_too_large_for_compiled_rules_is_left_to_openspiel():
    game = pyspiel.load_game("connect_four(rows=8,columns=9)")
    assert board_of(game) is None
    assert searched(game.new_initial_state(), Settings(20, 1.5)).roots.spent[0] == 20
