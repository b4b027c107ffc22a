"""Matches of trained players, on fresh seeds, with only the settings shown."""

import evorun
from benchmarks.harness import FRESH_SEEDS, header, row, trained

# Settings, seeds, and games against each opponent.
CASES = (
    ("env=tic_tac_toe", 3, {"minimax": 200}),
    ("env=tic_tac_toe strategy=es", 1, {"random": 2000}),
    ("env=othello", 3, {"mcts:1000": 64}),
    ("env=breakthrough", 3, {"mcts:1000": 96}),
    ("env=game env.id=mancala stop.seconds=30", 1, {"mcts:1000": 200}),
    ("env=game env.id=hex(board_size=7) stop.seconds=30", 1, {"mcts:1000": 200}),
)


def main() -> None:
    header("Settings", "Seed", "Loop seconds", "Opponent", "Wins, draws, losses", "Points", "95% interval")
    for settings, seeds, matches in CASES:
        for seed in FRESH_SEEDS[:seeds]:
            with trained(*settings.split(), f"seed={seed}", "eval.score_episodes=1") as run:
                for opponent, games in matches.items():
                    tally = evorun.evaluate(run.folder, [f"env.opponent={opponent}"], games).tally
                    cells = ("{wins}, {draws}, {losses}", "{points:.1%}", "{low:.0%} to {high:.0%}")
                    seconds = f"{run.summary['seconds']:.0f}"
                    row(f"`{settings}`", seed, seconds, opponent, *(cell.format(**tally) for cell in cells))
