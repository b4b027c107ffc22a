"""A game written in Python, through every command."""

import json
import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, evorun, outcome, refused, summary
from torch import nn
from typer.testing import CliRunner

from evorun.cli.app import app
from evorun.config.compose import compose
from evorun.games import PolicyValueEvaluator
from evorun.games.matches import Referee
from evorun.games.players import built_in_player
from evorun.games.positions import Encoder
from evorun.games.rules import load_game
from evorun.games.search import Search, Settings

STONES = "env=game env.id=my_game:stones policy.hidden=[8] eval.episodes=4 eval.score_episodes=4 workers=1"
SELF_PLAY = f"{STONES} strategy.games=4 strategy.simulations=4 strategy.match_simulations=30 env.opponent=minimax"


@pytest.fixture(autouse=True)
def own_game(tmp_path, monkeypatch):
    shutil.copy(ROOT / "tests/data/my_game.py", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def test_self_play_resumes_and_plays_from_another_folder_and_is_an_opponent(tmp_path, monkeypatch):
    evorun(f"train {SELF_PLAY} +env.kwargs.stones=5 stop.generations=1 --out run")
    evorun(f"train {SELF_PLAY} +env.kwargs.stones=5 stop.generations=2 --out whole")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    evorun("resume ../run stop.generations=2")
    assert outcome("../run") == outcome("../whole")

    command = [
        sys.executable,
        "-P",
        "-m",
        "evorun",
        "eval",
        "../run",
        "--opponent",
        "../whole",
        "--episodes=8",
        "--json",
    ]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (result["wins"], result["losses"]) == (4, 4)  # equal players, each opening from both seats

    shown = CliRunner().invoke(app, ["play", "../run", "--second"], input="take 1\n").stdout
    assert shown.endswith("You lose.\n")  # from five stones, the first player wins


def test_evolution_learns_a_game_with_chance_in_workers():
    evorun(f"train {STONES} +env.kwargs.dice=true strategy=es strategy.population=16 stop.generations=6 --out run")
    assert summary("run")["score"] > 0


@pytest.mark.parametrize("name", ["mcts:100", "minimax"])
def test_searching_opponents_win_from_a_winning_seat(name):
    game = load_game("my_game:stones(stones=4)", {"dice": True})
    first_seats = range(0, 12, 2)
    results = Referee(built_in_player("minimax", game)).match(built_in_player(name, game), first_seats)
    assert [result for result, _ in results] == [1] * 6


def test_the_search_of_a_python_game_follows_its_seed():
    game = load_game("my_game:stones", {"stones": 20})
    player = built_in_player("mcts:5", game)
    moves = [[player.move(game.new_initial_state(), random.Random(seed)) for seed in range(20)] for _ in range(2)]
    assert moves[0] == moves[1]
    assert set(moves[0]) == {0, 1}


@pytest.mark.parametrize("name", ["my_game:stones(stones=3,fault=a:b)", "my_game:Unregistered(stones=3)"])
def test_a_pickled_game_keeps_its_parameters_and_a_float64_observation_its_values(name):
    game = pickle.loads(pickle.dumps(load_game(name, {})))
    assert np.array_equal(Encoder(game).inputs(game.new_initial_state()), [0, 0, 0, 1, 0, 0])


def test_a_colon_in_a_parameter_names_no_code():
    config = compose(["env=game", "env.id=gomoku(label=a:b)"])
    assert all(name.startswith("evorun.") for name in config.named_code())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("no_game:stones", "No module named 'no_game'"),
        ("my_game:stone", "Did you mean stones?"),
        ("pebbles", "MODULE:NAME"),
        ("my_game:stones +env.kwargs.stone=3", "Did you mean stones?"),
        ("my_game:stones +env.kwargs.fault=raise", "KeyError: 'the heap fell over' (my_game.py, line"),
        ("my_game:stones +env.kwargs.fault=action", "num_distinct_actions is 2, but (0, 2) are legal"),
        ("my_game:stones +env.kwargs.fault=endless", "max_game_length"),
    ],
)
def test_a_faulty_game_is_refused(line, words):
    assert words in refused(f"train env=game env.id={line}")


@pytest.mark.parametrize("legal", [[], [0, 10**8]])
def test_a_mistake_that_only_the_search_finds_does_not_reach_its_kernels(legal, monkeypatch):
    game = load_game("my_game:stones", {"stones": 9})
    kind, network = type(game.new_initial_state()), nn.Linear(Encoder(game).shape[0], 3)
    monkeypatch.setattr(kind, "_legal_actions", lambda state, _: legal if state.history() else [0, 1])
    with pytest.raises(ValueError, match=r"are legal after \[[01]\]"):
        Search(PolicyValueEvaluator(game, network), Settings(10, 1.5), 1).run([game.new_initial_state()])
