import json
import random
import shutil
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from helpers import evorun, finish, launch, outcome, refused, rows, summary, wait_for_rows
from typer.testing import CliRunner

from evorun import load_policy
from evorun.cli import board
from evorun.cli.app import app
from evorun.cli.board import picture
from evorun.config.compose import compose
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
        ("env=game env.id=nim policy=windows", "planes"),
        ("env=connect_four strategy.symmetries=[up_down]", "does not have that symmetry"),
        ("env=connect_four strategy.symmetries=[mirror]", "left_right"),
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
    evorun(f"train env=tic_tac_toe stop.generations=15 eval.episodes=16 eval.score_episodes=16 --out {folder}")
    return folder


def test_self_play_learns_and_plays_matches(champion):
    result = match(f"{champion} --episodes 48")
    assert (result["wins"], result["draws"], result["losses"]) == (0, 48, 0)
    assert match(f"{champion} --opponent random --simulations 1")["points"] > 0.8  # the network alone
    assert load_policy(champion).act(after(TIC_TAC_TOE, 0, 4, 1)) == 2
    assert "losses against mcts:10" in evorun(f"eval {champion} --opponent mcts:10 --episodes 8").stdout
    assert "nobody" in refused(f"eval {champion} --opponent nobody")


def test_one_loaded_policy_acts_from_many_threads(champion):
    player, states = load_policy(champion), [after(TIC_TAC_TOE, *moves) for moves in permutations(range(9), 2)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(player.act, states)) == list(map(player.act, states))


def test_act_takes_a_state_of_the_same_rules_and_refuses_any_other():
    evorun(f"train env=connect_four {TINY} {BRIEF} env.opponent=random workers=1 stop.generations=1 --out run")
    player, plain = load_policy("run"), pyspiel.load_game("connect_four")  # whose planes are in another order
    assert player.act(after(plain, 0, 6, 0, 6, 0, 6)) == 0
    with pytest.raises(ValueError, match="no player is to move"):
        player.act(after(plain, 0, 6, 0, 6, 0, 6, 0))
    with pytest.raises(ValueError, match="the state is from"):
        player.act(after(pyspiel.load_game("connect_four(columns=9)"), 8))


def test_a_match_leaves_nothing_in_a_cache_for_the_next(champion):
    player, opponent = load_policy(champion), load_policy(champion)
    referee, misses = Referee(opponent), []
    for _ in range(2):
        referee.match(player, range(4))
        misses.append([each._search.evaluator.statistics().cache_misses for each in (player, opponent)])
    assert misses[1] == [2 * count for count in misses[0]]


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


def played(run, *typed, options=()):
    return CliRunner().invoke(app, ["play", str(run), *options], input="\n".join(typed)).stdout


def test_a_person_plays_and_is_asked_again_after_an_illegal_move(champion):
    shown = played(champion, "9", "[b]", " X(1, 1)", "4", *"012356780123567801235678")
    assert "Legal moves: 0: x(0,0)" in shown
    assert all(f"'{wrong}' is not a legal move" in shown for wrong in ("9", "[b]", "4"))
    assert shown.endswith(("You lose.\n", "A draw.\n"))
    assert played(champion, "q", options=["--second"]).count("evorun plays") == 1


def test_undo_goes_back_to_ones_own_last_move_and_a_hint_blocks(champion):
    first, second, undone = played(champion, "u", "0", "undo", "q").split("Legal moves")[:3]
    assert "no move of yours" in second
    assert undone.endswith(first[first.index("0 1 2") :])
    # After a corner, only the centre holds. Two in a row must then be blocked, and that threatens in turn.
    shown = played(champion, "0", "1", "h", "3")
    assert "evorun would play 6" in shown
    assert shown.endswith("You lose.\n")


def test_the_outlook_is_the_persons(champion):
    shown = played(champion, "0", "1", "6", "5", "q")
    assert "You  50% " + "█" * 10 + "░" * 10 + "  evorun thinks best play draws" in shown
    shown = played(champion, "1", "7", "q", options=["--simulations", "3000"])
    assert "You   0% " + "░" * 20 + "  evorun thinks it can force a win" in shown


def test_the_picture_colours_pieces_and_marks_the_last_move_and_the_open_cells():
    def styled(game, *actions):
        game = pyspiel.load_game(game)
        shown = picture(after(game, *actions), after(game, *actions[:-1]))
        return shown.plain, Counter((shown.plain[span.start], span.style) for span in shown.spans)

    plain, styles = styled("connect_four(rows=2,columns=3)", 1, 1)
    assert plain == ". o .\n0 x 2"
    assert styles.keys() >= {("x", "bold red"), ("o", "bold cyan reverse")}
    assert styled("othello", 19)[1] == {
        **{("x", "bold red"): 3, ("x", "bold red reverse"): 1},
        **{("o", "bold cyan"): 1, ("*", "green"): 3},
    }
    assert styled("breakthrough", 98)[1] == {
        ("b", "bold red"): 15,
        ("b", "bold red reverse"): 1,
        ("w", "bold cyan"): 16,
    }


@pytest.mark.parametrize("name", sorted(board._PIECES.keys() - {"amazons", "backgammon", "ultimate_tic_tac_toe"}))
def test_a_first_move_is_marked_in_its_players_colour(name):
    """In the others, the first action moves no piece."""
    start = pyspiel.load_game(name).new_initial_state()
    marks = {
        span.style for span in picture(start.child(start.legal_actions()[0]), start).spans if "reverse" in span.style
    }
    assert marks == {f"{board.SEAT_STYLES[start.current_player()]} reverse"}


def test_in_any_other_game_what_has_changed_is_marked_and_escapes_are_gone():
    start = pyspiel.load_game("twixt").new_initial_state()
    shown = picture(start.child(start.legal_actions()[9]), start)
    assert "[9" not in shown.plain
    assert "x" in {shown.plain[span.start] for span in shown.spans}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("env=connect_four", "windows"),
        ("env=game env.id=othello policy.hidden=[8]", "windows"),
        ("env=connect_four policy=mlp", "mlp"),
        ("env=connect_four policy=resnet", "resnet"),
        ("env=connect_four strategy=es", "mlp"),
        ("env=connect_four env.id=mancala", "mlp"),
    ],
)
def test_a_preset_picks_the_network_for_self_play_alone(line, name):
    assert compose(line.split()).policy.name == name


@pytest.mark.parametrize("preset", ["tic_tac_toe", "connect_four", "othello", "breakthrough"])
def test_a_preset_has_work_for_64_cores(preset):
    options = compose([f"env={preset}"]).strategy.options
    assert options["games"] >= 64 * 2 * options["lockstep"]


@pytest.mark.parametrize("search", ["gumbel", "puct"])
def test_workers_change_no_bit_of_a_compiled_game_and_it_exports(search):
    line = f"train env=connect_four {TINY} {BRIEF} env.opponent=random strategy.lockstep=1 strategy.search={search}"
    evorun(f"{line} workers=1 stop.generations=1 --out run")
    evorun("resume run workers=2 stop.generations=2")
    evorun(f"{line} workers=2 stop.generations=2 --out whole")
    assert outcome("run") == outcome("whole")
    evorun("export run --out policy.pt2")


def test_other_runs_have_no_opponent():
    evorun("train --out run")
    assert all("not a two-player game" in refused(line) for line in ("play run", "eval run --opponent random"))
    assert not Path("runs").exists()
