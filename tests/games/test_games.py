import json
import random
import shutil
import signal
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from helpers import evorun, finish, launch, outcome, refused, rows, summary, wait_for_rows
from typer.testing import CliRunner

from evorun import load_policy
from evorun.cli.app import app
from evorun.games.matches import Match, Referee, opening
from evorun.games.players import MinimaxPlayer, Player, RandomPlayer

TIC_TAC_TOE = pyspiel.load_game("tic_tac_toe")
TINY = "strategy.games=40 strategy.simulations=8 strategy.match_simulations=8 strategy.replay_size=500"
BRIEF = "eval.every=2 eval.episodes=4 eval.score_episodes=4"


def after(game, *actions):
    state = game.new_initial_state()
    for action in actions:
        state.apply_action(action)
    return state


def test_minimax_varies_among_the_best_moves_and_never_loses():
    solver = MinimaxPlayer(TIC_TAC_TOE)
    assert len({solver.move(after(TIC_TAC_TOE), random.Random(seed)) for seed in range(60)}) == 9
    results = [result for result, _ in Referee(RandomPlayer(TIC_TAC_TOE)).match(solver, range(100))]
    assert min(results) == 0


class FirstMove(Player):
    def move(self, state, generator):
        return state.legal_actions()[0]


def test_seats_alternate_and_openings_are_forced_only_when_nothing_else_varies():
    player = FirstMove(TIC_TAC_TOE)
    assert Referee(player).match(player, range(4)) == [(1, 7), (-1, 7)] * 2
    player.deterministic = True
    games = Referee(player).match(player, range(40))
    assert len(set(games)) > 2
    assert [result for result, _ in games[::2]] == [-result for result, _ in games[1::2]]
    assert opening(pyspiel.load_game("pig"), 0, both_deterministic=True).history() == []


def test_the_interval_is_wilsons():
    tally = Match(np.array([1.0] * 80 + [0.0] * 2 + [-1.0] * 181), None).tally()
    assert (tally["wins"], tally["draws"], tally["losses"]) == (80, 2, 181)
    assert (tally["low"], tally["high"]) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # 81 of 263, in Newcombe 1998


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("env=game", "env.id=othello"),
        ("env=game env.id=conect_four", "connect_four?"),
        ("env=game env.id=kuhn_poker", "perfect information"),
        ("env=game env.id=matrix_rps", "turns"),
        ("env=game env.id=2048", "two players"),
        ("env=game env.id=pig +env.kwargs.players=3", "two players"),
        ("env=game env.id=tiny_hanabi", "zero-sum"),
        ("env=connect_four +env.kwargs.row=5", "rows?"),
        ("env=connect_four env.opponent=minimax", "too large"),
        ("env=tic_tac_toe env.opponent=mcts", "mcts:100"),
        ("env=tic_tac_toe env.opponent=randm", "random"),
        ("env=tic_tac_toe backend=compiled", "compiled"),
        ("env=tic_tac_toe strategy.replay_size=1e10", "strategy.replay_size"),
        ("env=game env.id=nim policy=resnet", "planes"),
        ("env=cartpole strategy=alphazero", "for games"),
        ("env=cartpole env.opponent=random", "for games"),
    ],
)
def test_what_cannot_work_is_refused(line, words):
    assert words in refused(f"train {line}")


def test_self_play_resumes_bit_for_bit_after_a_signal_with_other_workers():
    line = f"train env=tic_tac_toe {TINY} {BRIEF} policy=resnet policy.channels=4 optimizer.swa=true"
    process = launch(f"{line} workers=1 stop.generations=1e6 --out run")
    wait_for_rows("run", 3)
    process.send_signal(signal.SIGINT)
    finish(process, 130)
    limit = summary("run")["generations"] + 3
    evorun(f"resume run workers=3 stop.generations={limit}")
    evorun(f"{line} workers=2 stop.generations={limit} --out whole")
    assert outcome("run") == outcome("whole")
    row = rows("run")[0]
    assert row["cache_hits"] > 0
    assert sum(size * count for size, count in enumerate(row["batch_size_histogram"], 1)) <= row["cache_misses"]


@pytest.mark.parametrize("game", ["pig(winscore=10)", "dots_and_boxes"])
def test_dice_and_double_moves_train(game):
    evorun(f"train env=game env.id={game} {TINY} {BRIEF} stop.generations=3 --out run")
    assert rows("run")[-1]["value_loss"] < rows("run")[0]["value_loss"]


def match(line):
    return json.loads(evorun(f"eval {line} --json").stdout)


@pytest.fixture(scope="module")
def champion(tmp_path_factory):
    folder = tmp_path_factory.mktemp("champion")
    evorun(f"train env=tic_tac_toe stop.generations=10 eval.episodes=16 eval.score_episodes=16 --out {folder}")
    return folder


def test_self_play_learns_and_plays_matches(champion):
    result = match(f"{champion} --episodes 48")
    assert (result["wins"], result["draws"], result["losses"]) == (0, 48, 0)
    assert match(f"{champion} --opponent random --simulations 1")["points"] > 0.8  # the network alone
    assert load_policy(champion).act(after(TIC_TAC_TOE, 0, 4, 1)) == 2
    assert "losses against mcts:10" in evorun(f"eval {champion} --opponent mcts:10 --episodes 8").stdout
    assert "nobody" in refused(f"eval {champion} --opponent nobody")


@pytest.mark.parametrize("strategy", ["es", "ga"])
def test_evolution_learns_among_legal_moves(strategy):
    evorun(f"train env=tic_tac_toe strategy={strategy} strategy.population=32 stop.generations=20 --out run")
    assert match("run --episodes 400")["points"] > 0.6  # a random player takes 0.5 ± 0.025
    assert "does not search" in refused("eval run --simulations 5")


def test_another_run_is_an_opponent_and_checkpoints_keep_it(champion):
    shutil.copytree(champion, "rival")
    line = f"train env=tic_tac_toe strategy=es strategy.population=2 rollout.episodes=2 {BRIEF} env.opponent=rival"
    evorun(f"{line} workers=1 stop.generations=1 --out run")
    assert match("run --opponent rival --episodes 16")["points"] < 0.5
    assert "another game" in refused("train env=connect_four env.opponent=rival")
    shutil.rmtree("rival")
    evorun("resume run stop.generations=2")
    assert len(rows("run")) == 2


def test_a_person_plays_and_is_asked_again_after_an_illegal_move(champion):
    typed = "\n".join(["9", "[b]", " X(1, 1)", "4", *"012356780123567801235678"])
    shown = CliRunner().invoke(app, ["play", str(champion)], input=typed).stdout
    assert "Legal moves: 0: x(0,0)" in shown
    assert all(f"'{wrong}' is not a legal move" in shown for wrong in ("9", "[b]", "4"))
    assert shown.endswith(("You lose.\n", "A draw.\n"))
    assert CliRunner().invoke(app, ["play", str(champion), "--second"], input="q").stdout.count("evorun plays") == 1


def test_other_runs_have_no_opponent():
    evorun("train --out run")
    assert all("not a two-player game" in refused(line) for line in ("play run", "eval run --opponent random"))
    assert not Path("runs").exists()
