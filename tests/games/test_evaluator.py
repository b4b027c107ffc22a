import random
import threading
import time
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyspiel
import pytest
import torch
from open_spiel.python.algorithms import mcts
from torch import nn

from evorun.games import PolicyValueEvaluator
from evorun.games.forward import SparseForward
from evorun.games.positions import Batch, Encoder
from evorun.networks.mlp import MLP
from evorun.networks.windows import Windows

GAME = pyspiel.load_game("tic_tac_toe")


def network(seed=0, game=GAME):
    torch.manual_seed(seed)
    inputs = np.prod(Encoder(game).shape)
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, 20), nn.Tanh(), nn.Linear(20, game.num_distinct_actions() + 1))


def states(count):
    generator, found = random.Random(0), {}
    while len(found) < count:
        state = GAME.new_initial_state()
        for _ in range(generator.randrange(5)):
            state.apply_action(generator.choice(state.legal_actions()))
        found[str(state)] = state
    return list(found.values())


def by_hand(module, state):
    planes = torch.tensor([*state.observation_tensor(), *[float(state.current_player())] * 9])
    outputs = module(planes[None])[0].detach()
    return [outputs[-1].tanh().item(), *outputs[state.legal_actions()].softmax(0).tolist()]


def flat(evaluation):
    return [evaluation.value, *evaluation.prior]


class Gated(nn.Module):
    """Waits inside `forward` until the test lets it go. Copies share the gate."""

    def __init__(self, fails=False):
        super().__init__()
        self.inner, entered, gate = network(), [], threading.Event()
        self.control = lambda: (entered, gate)
        self.fails = fails

    def forward(self, inputs):
        entered, gate = self.control()
        entered.append(self)
        assert gate.wait(30)
        if self.fails:
            raise ZeroDivisionError
        return self.inner(inputs)


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.mark.parametrize("options", [{"cache_size": 0}, {}, {"batch_size": 8, "runners": 2, "queue_size": 3}])
def test_every_path_gives_the_networks_answer_also_after_an_update(options):
    asked = states(40) * 2
    with PolicyValueEvaluator(GAME, network(0), **options) as evaluator, ThreadPoolExecutor(8) as pool:
        for seed in (0, 1):
            expected = [pytest.approx(by_hand(network(seed), state), abs=1e-6) for state in asked]
            threaded = list(pool.map(evaluator.inference, asked))
            assert list(map(flat, threaded)) == expected
            assert evaluator.inference_many(asked) == threaded
            evaluator.update_weights(network(1).state_dict())


def test_a_rows_bits_do_not_depend_on_how_full_its_batch_is():
    evaluator = PolicyValueEvaluator(GAME, network(), batch_size=16, cache_size=0)
    assert evaluator.inference_many(states(16))[0] == evaluator.inference_many(states(1))[0]


def test_the_value_is_the_movers_and_evaluate_gives_both_seats():
    evaluator, first = PolicyValueEvaluator(GAME, network()), GAME.new_initial_state()
    for state in (first, first.child(4)):
        value, mover = evaluator.inference(state).value, state.current_player()
        assert (evaluator.evaluate(state)[mover], evaluator.evaluate(state)[1 - mover]) == (value, -value)


def test_statistics_count_hits_and_distinct_positions():
    evaluator = PolicyValueEvaluator(GAME, network(), batch_size=4)
    evaluator.inference_many(states(6) * 2)
    evaluator.inference_many(states(3))
    assert evaluator.statistics() == (3, 12, 6, {4: 1, 2: 1})
    assert evaluator.statistics().mean_batch_size == 3
    evaluator.reset_statistics()
    assert evaluator.statistics() == (0, 0, 6, {})


@pytest.mark.parametrize("size", [1, 2, 7, 30, 10**12])
def test_the_cache_keeps_what_an_ordered_dict_would_with_the_right_answers(size):
    asked, generator, kept = states(40), random.Random(size), OrderedDict()
    evaluator, right = (PolicyValueEvaluator(GAME, network(), cache_size=each) for each in (size, 0))
    for _ in range(500):
        index = min(generator.randrange(40), generator.randrange(40))
        evaluator.reset_statistics()
        assert evaluator.inference(asked[index]) == right.inference(asked[index])
        hit, kept[index] = kept.pop(index, False), True
        if len(kept) > size:
            kept.popitem(last=False)
        assert evaluator.statistics()[:3] == (hit, not hit, len(kept))


def test_positions_that_look_alike_and_have_other_legal_moves_are_told_apart():
    """As after a ko, which an observation need not show."""
    game = pyspiel.load_game("connect_four")
    evaluator, state = PolicyValueEvaluator(game, network(game=game)), game.new_initial_state()
    batch = Batch(evaluator.encoder, 2)
    batch.fill([state, state])
    batch.positions.starts[2] -= 1
    evaluator.answer(batch)
    assert evaluator.statistics().cache_size == 2
    assert batch.positions.priors[batch.moves_of(1)].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (MLP, {"hidden": []}),
        (MLP, {"hidden": [130, 64, 5]}),
        (Windows, {"side": 3, "features": 70, "hidden": [20]}),
        (Windows, {"side": 9, "features": 5, "hidden": []}),
        (Windows, {"side": 4, "features": 64, "hidden": [128, 128]}),
    ],
)
def test_the_kernel_for_our_networks_gives_torchs_answers(kind, options):
    game, generator, asked = pyspiel.load_game("breakthrough(rows=7,columns=5)"), random.Random(0), []
    module = kind(Encoder(game).shape, game.num_distinct_actions() + 1, activation="relu", layer_norm=False, **options)
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.1)
    for _ in range(40):
        asked.append(state := game.new_initial_state())
        for _ in range(generator.randrange(8)):
            state.apply_action(generator.choice(state.legal_actions()))
    compiled, by_torch = (PolicyValueEvaluator(game, each, batch_size=64) for each in (module, nn.Sequential(module)))
    assert isinstance(compiled._version.forwards[0], SparseForward)
    expected = [pytest.approx(flat(answer), abs=1e-5) for answer in by_torch.inference_many(asked)]
    assert list(map(flat, compiled.inference_many(asked))) == expected


def test_an_answer_under_way_during_an_update_is_not_served_later():
    module, (state,) = Gated(), states(1)
    entered, gate = module.control()
    evaluator = PolicyValueEvaluator(GAME, module)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(evaluator.inference, state)
        wait_for(lambda: entered)
        evaluator.update_weights({f"inner.{key}": value for key, value in network(1).state_dict().items()})
        gate.set()
    assert flat(evaluator.inference(state)) == pytest.approx(by_hand(network(1), state), abs=1e-6)


def test_waiting_requests_form_full_batches_on_the_least_busy_device():
    module, asked = Gated(), states(10)
    entered, gate = module.control()
    evaluator = PolicyValueEvaluator(GAME, module, batch_size=4, runners=2, devices=["cpu", "cpu"])
    with evaluator, ThreadPoolExecutor(10) as pool:
        futures = []
        for count in (1, 2):  # each goes alone, when its deadline passes
            futures.append(pool.submit(evaluator.inference, asked.pop()))
            wait_for(lambda count=count: len(entered) == count)
        assert entered[0] is not entered[1]
        futures += [pool.submit(evaluator.inference, state) for state in asked]
        wait_for(lambda: len(evaluator._batcher._queue) == 8)
        gate.set()
        assert all(future.result(30) for future in futures)
    assert evaluator.statistics().batch_sizes == {1: 2, 4: 2}


def test_a_failure_reaches_every_waiter():
    module = Gated(fails=True)
    module.control()[1].set()
    with PolicyValueEvaluator(GAME, module, batch_size=4) as evaluator, ThreadPoolExecutor(9) as pool:
        futures = [pool.submit(evaluator.inference, state) for state in states(9)]
        assert all(isinstance(future.exception(30), ZeroDivisionError) for future in futures)


def test_closing_fails_queued_blocked_and_later_requests():
    module, asked = Gated(), states(6)
    entered, gate = module.control()
    evaluator = PolicyValueEvaluator(GAME, module, batch_size=2, queue_size=2)
    with ThreadPoolExecutor(6) as pool:
        running = pool.submit(evaluator.inference, asked[0])
        wait_for(lambda: entered)
        waiting = [pool.submit(evaluator.inference, state) for state in asked[1:]]
        wait_for(lambda: evaluator.statistics().cache_misses == 6)
        assert len(evaluator._batcher._queue) <= 2
        evaluator.close()
        assert all("closed" in str(future.exception(30)) for future in waiting)
        gate.set()
        assert running.result(30)
    with pytest.raises(RuntimeError, match="closed"):
        evaluator.inference(asked[0])


def test_chance_nodes_get_the_games_own_probabilities():
    game = pyspiel.load_game("pig")
    evaluator, rolled = PolicyValueEvaluator(game, network(game=game)), game.new_initial_state().child(0)
    assert evaluator.prior(rolled) == rolled.chance_outcomes()
    assert not evaluator.statistics().batch_sizes
    assert evaluator.evaluate(rolled) == pytest.approx(
        np.mean([evaluator.evaluate(rolled.child(o)) for o in range(6)], 0)
    )


@pytest.mark.parametrize("name", ["tic_tac_toe", "pig(winscore=6,horizon=10)"])
def test_openspiels_own_bot_uses_it_from_several_threads(name):
    game = pyspiel.load_game(name)

    def play(evaluator, seed):
        generator, state = np.random.RandomState(seed), game.new_initial_state()
        bot = mcts.MCTSBot(game, 2, 20, evaluator, random_state=generator)
        while not state.is_terminal():
            state.apply_action(generator.choice(state.legal_actions()) if state.is_chance_node() else bot.step(state))
        return state.history()

    with PolicyValueEvaluator(game, network(game=game), batch_size=4) as shared, ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda seed: play(shared, seed), range(4)))
    assert together == [play(PolicyValueEvaluator(game, network(game=game)), seed) for seed in range(4)]
    assert shared.statistics().cache_hits > 0
