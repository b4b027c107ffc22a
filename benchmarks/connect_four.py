"""The Connect Four preset after 5 and 30 minutes: its points against `mcts:1000`, and its errors by a solver."""

import random
from typing import Any

import evorun
from benchmarks.harness import FRESH_SEEDS, Run, header, peer, row, trained
from evorun.games.players import LOCKSTEP, SearchPlayer

MINUTES = (5, 30)
POSITIONS, GAMES, GRADED_SIMULATIONS = 1000, 200, 600


def error_rate(run: Run, positions: list[dict[str, list[int]]]) -> float:
    """A move is an error if another has a better outcome."""
    player = evorun.load_policy(run.folder)
    assert isinstance(player, SearchPlayer)
    player.simulations, errors = GRADED_SIMULATIONS, 0
    for start in range(0, len(positions), LOCKSTEP):
        some = positions[start : start + LOCKSTEP]
        states = [player.game.new_initial_state() for _ in some]
        for state, position in zip(states, some, strict=True):
            for move in position["moves"]:
                state.apply_action(move)
        chosen = player.moves(states, [random.Random(0)] * len(some))
        errors += sum(move not in position["best"] for move, position in zip(chosen, some, strict=True))
    return errors / len(positions)


def graded(run: Run, classes: dict[str, Any]) -> list[str]:
    points = evorun.evaluate(run.folder, episodes=GAMES).tally["points"]
    return [f"{share:.1%}" for share in (points, *(error_rate(run, positions) for positions in classes.values()))]


def main() -> None:
    classes = peer("connect_four_positions.py", POSITIONS)["classes"]
    header("Seed", "Minutes", "Points", *classes)
    for seed in FRESH_SEEDS[:3]:
        with trained("env=connect_four", f"seed={seed}", f"stop.seconds={60 * MINUTES[0]}") as run:
            row(seed, MINUTES[0], *graded(run, classes))
            for minutes in MINUTES[1:]:
                row(seed, minutes, *graded(run.resumed(f"stop.seconds={60 * minutes}"), classes))
