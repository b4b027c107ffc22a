"""Connect Four positions from seeded random play, in Pons's classes, with the moves that BitBully finds best."""

import json
import random
import sys

from bitbully import BitBully, Board

COUNT = int(sys.argv[1])
# The moves that have been played, and those that best play has left.
CLASSES = {
    "Opening": (range(4, 15), range(14, 28)),
    "Middle": (range(15, 29), range(14, 28)),
    "Hard opening": (range(4, 15), range(28, 43)),
}


def random_moves(count: int, generator: random.Random) -> list[int]:
    """After which no one can win at once."""
    while True:
        board, moves = Board(), []
        while len(moves) < count and not board.can_win_next():
            moves.append(generator.choice(sorted(board.legal_moves())))
            board.play(moves[-1])
        if not board.can_win_next():
            return moves


def positions(played: range, left: range) -> list[dict[str, list[int]]]:
    solver, generator, found = BitBully(), random.Random(201), {}
    while len(found) < COUNT:
        board = Board(moves := random_moves(generator.choice(played), generator))
        if board.uid() not in found and solver.score_to_moves_left(solver.mtdf(board), board) in left:
            outcomes = {move: (score > 0) - (score < 0) for move, score in solver.score_all_moves(board).items()}
            found[board.uid()] = {
                "moves": moves,
                "best": [m for m in outcomes if outcomes[m] == max(outcomes.values())],
            }
    return list(found.values())


print(json.dumps({"classes": {name: positions(*ranges) for name, ranges in CLASSES.items()}}))
