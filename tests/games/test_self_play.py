"""What self-play hands to training, and the gradient that comes of it."""

import random

import numpy as np
import pyspiel
import pytest
import torch
from torch import nn

from evorun.games import PolicyValueEvaluator
from evorun.games.positions import Encoder
from evorun.games.search import Settings
from evorun.games.self_play import ILLEGAL, Examples, Plan, SelfPlayer
from evorun.games.symmetries import NO_ACTION, symmetries_of
from evorun.learners.replay import Replay, set_gradient
from evorun.networks.windows import Windows
from evorun.support.errors import UsageError

PLAN = Plan(Settings(12, 1.5, 16, 0.3, 1.0), 3, 64, 4, search_value_share=0.0, result_decay=0.0, most_examples=10**6)


class Untrained:
    def __init__(self, name):
        torch.manual_seed(0)
        self.game = pyspiel.load_game(name)
        self.network = Windows(Encoder(self.game).shape, self.game.num_distinct_actions() + 1, 2, 4, [8], "relu", False)
        nn.init.normal_(self.network[-1].weight, std=0.3)

    def make_evaluator(self, **options):
        return PolicyValueEvaluator(self.game, self.network, **options)

    def play(self, *cohorts, **changes):
        return SelfPlayer(None).self_play(self, PLAN._replace(**changes), cohorts)


def test_a_cohort_does_not_depend_on_those_that_it_came_with():
    player = Untrained("breakthrough(rows=5,columns=4)")
    (alone,), (_, after_another) = player.play(range(7, 14)), player.play(range(7), range(7, 14))
    assert all(map(np.array_equal, alone.examples, after_another.examples))
    assert alone[1:] == after_another[1:]
    assert len(alone.returns) == 7


def test_targets_are_the_movers_result_or_the_searchs_value_or_between():
    """In dots and boxes, a player often moves twice."""
    player = Untrained("dots_and_boxes")
    for seed in range(6):
        (game,) = player.play(range(seed, seed + 1))
        signs = 1 - 2 * game.examples.inputs[:, -1, 0, 0].astype(int)
        assert np.array_equal(game.examples.values, signs * game.returns[0])
        legal = game.examples.policies != ILLEGAL
        assert legal.sum(1).tolist() == list(range(12, 0, -1))
        assert (game.examples.policies * legal).sum(1) == pytest.approx(1, abs=2e-3)

        (searched,), (decayed,) = (
            player.play(range(seed, seed + 1), sampled_moves=0, result_decay=0.25, search_value_share=share)
            for share in (1.0, 0.0)
        )
        signs, later = 1 - 2 * searched.examples.inputs[:, -1, 0, 0].astype(int), searched.returns[0]
        for move in reversed(range(12)):
            assert decayed.examples.values[move] == pytest.approx(signs[move] * later, abs=1e-6)
            later = 0.75 * later + 0.25 * signs[move] * searched.examples.values[move]


@pytest.mark.parametrize(
    ("name", "stated", "count"),
    [
        ("connect_four", ["left_right"], 2),
        ("tic_tac_toe", ["left_right", "diagonal"], 8),
        ("othello", ["diagonal", "half_turn"], 4),
        ("breakthrough", ["left_right"], 2),
    ],
)
def test_a_symmetry_turns_a_game_into_another_with_the_same_result(name, stated, count):
    game, generator = pyspiel.load_game(name), random.Random(1)
    symmetries, encoder = symmetries_of(game, stated), Encoder(game)
    assert len(symmetries) == count
    for symmetry in symmetries * 3:
        state, image = game.new_initial_state(), game.new_initial_state()
        while not state.is_terminal():
            assert np.array_equal(encoder.inputs(state).ravel()[symmetry.inputs], encoder.inputs(image).ravel())
            assert sorted(symmetry.actions[image.legal_actions()]) == state.legal_actions()
            action = generator.choice(image.legal_actions())
            image.apply_action(action), state.apply_action(symmetry.actions[action])
        assert image.returns() == state.returns()


@pytest.mark.parametrize(
    ("name", "stated"),
    [("connect_four", "up_down"), ("connect_four", "diagonal"), ("othello", "left_right"), ("pig", "half_turn")],
)
def test_a_symmetry_that_the_game_lacks_is_refused(name, stated):
    with pytest.raises(UsageError, match=f"has {stated}, but"):
        symmetries_of(pyspiel.load_game(name), [stated])


def test_the_gradient_is_torchs_for_the_whole_batch_on_any_number_of_threads():
    player = Untrained("breakthrough(rows=5,columns=4)")
    symmetries, parameters = symmetries_of(player.game, ["left_right"]), list(player.network.parameters())
    replay = Replay(1000, symmetries, "cpu")
    replay.add([part.examples for part in player.play(range(8))])
    (batch,) = replay.batches(1, 100, shard=16, key=0)
    assert {draw.symmetry for draw in batch} == {0, 1}

    inputs, policies, values = map(torch.cat, zip(*map(replay.examples, batch), strict=True))
    assert (policies.clamp(min=0).sum(1) > 0.99).all()
    assert NO_ACTION in symmetries[1].actions  # which no position allows
    outputs = player.network(inputs)
    logits = outputs[:, :-1].where(policies != ILLEGAL, -1e9)
    losses = [nn.functional.cross_entropy(logits, policies.clamp(min=0)), nn.MSELoss()(outputs[:, -1].tanh(), values)]
    expected, found = torch.autograd.grad(sum(losses), parameters), []
    for threads in (1, 3):
        torch.testing.assert_close(
            set_gradient(player.network, parameters, replay, batch, threads), torch.stack(losses)
        )
        found.append([parameter.grad for parameter in parameters])
    torch.testing.assert_close(found[0], list(expected))
    assert all(map(torch.equal, *found))


def test_the_replay_keeps_the_newest_and_widens_for_inputs_that_are_not_whole():
    def examples(*inputs, dtype=np.uint8):
        return Examples(np.array(inputs, dtype)[:, None], np.zeros((len(inputs), 1), np.float16), np.float32(inputs))

    replay = Replay(3, [], "cpu")
    replay.add([examples(1, 2)])
    replay.add([examples(3), examples(4.5, dtype=np.float32)])
    assert replay.columns[0].ravel().tolist() == replay.columns[2].tolist() == [2, 3, 4.5]
