"""Compiled rules for Connect Four and Othello, whose searches would spend most of their time in OpenSpiel.

A set of cells is an integer, with a bit for each in the order of OpenSpiel's planes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evorun.compiler.cache import Kernel
from evorun.compiler.lanes import Indices, Integers, Table, inlined, table_of
from evorun.games.own import is_in_python
from evorun.games.positions import ROWS, TERMINAL, WIDEST, Game, Positions
from evorun.games.trees import Leaves

_PASS = 64  # Othello's action


class Board(NamedTuple):
    name: str
    rows: int
    columns: int
    in_a_row: int
    planes: tuple[tuple[int, int, int], ...]  # for each player to move: of their stones, the other's, and empty cells


class Stones(NamedTuple):
    """By node."""

    own: Integers  # of the player to move
    other: Integers
    players: Integers


class Direction(NamedTuple):
    step: int
    reachable: int  # the cells that have a neighbour before them


def board_of(game: Game) -> Board | None:
    name, parameters = game.get_type().short_name, game.get_parameters()
    if is_in_python(game):
        return None
    if name == "othello":
        return Board(name, 8, 8, 0, ((1, 2, 0), (1, 2, 0)))
    if name == "connect_four" and 0 < parameters["rows"] * parameters["columns"] < 64 and parameters["x_in_row"] > 0:
        planes = ((1, 0, 2) if parameters["egocentric_obs_tensor"] else (0, 1, 2), (1, 0, 2))
        return Board(name, parameters["rows"], parameters["columns"], parameters["x_in_row"], planes)
    return None


def board_reading_kernel(board: Board) -> Kernel:
    cells, planes = board.rows * board.columns, Table(board.planes)

    def read(stones_at: tuple[Stones], nodes: Indices, positions_at: tuple[Positions]) -> None:
        stones, positions = stones_at[0], positions_at[0]
        for row in range(positions.counts[ROWS]):
            own_plane, other_plane, _ = planes[positions.players[row]]
            at, own, other = row * positions.input_size, 0, 0
            for cell in range(cells):
                own |= int(positions.inputs[at + own_plane * cells + cell]) << cell
                other |= int(positions.inputs[at + other_plane * cells + cell]) << cell
            node = nodes[row]
            stones.own[node], stones.other[node], stones.players[node] = own, other, positions.players[row]

    return read


def board_rules_kernel(board: Board) -> Kernel:
    cells, planes = board.rows * board.columns, Table(board.planes)
    play, list_actions = (_othello if board.name == "othello" else _connect_four)(board)

    def reach(stones_at: tuple[Stones], leaves_at: tuple[Leaves], positions_at: tuple[Positions]) -> None:
        stones, leaves, positions = stones_at[0], leaves_at[0], positions_at[0]
        positions.counts[ROWS], positions.counts[WIDEST] = leaves.used[0], 0
        for row in range(leaves.used[0]):
            node, parent, start = leaves.nodes[row], leaves.parents[row], positions.starts[row]
            other, own = play(stones.own[parent], stones.other[parent], leaves.actions[row])
            player = 1 - stones.players[parent]
            stones.own[node], stones.other[node], stones.players[node] = own, other, player
            size, result = list_actions(own, other, positions.actions, start)
            positions.starts[row + 1], positions.counts[WIDEST] = start + size, max(positions.counts[WIDEST], size)
            positions.players[row], positions.values[row] = player if size else TERMINAL, -result if player else result
            own_plane, other_plane, empty_plane = planes[player]
            for plane, bits in ((own_plane, own), (other_plane, other), (empty_plane, ~(own | other)), (3, -player)):
                _write_plane(positions, row * positions.input_size + plane * cells, bits, cells)

    return reach


@inlined
def _write_plane(positions: Positions, at: int, bits: int, cells: int) -> None:
    for cell in range(cells):
        positions.input_words[at + cell] = (bits >> cell & 1) * _ONE


_ONE = int(np.float32(1).view(np.int32))
# `play(own, other, action)` gives both after the move. `list_actions(own, other, actions, start)` writes the legal
# actions and gives their number; if there are none the game has ended, with that result for the player to move.
Rules = tuple[Callable[[int, int, int], tuple[int, int]], Callable[[int, int, Indices, int], tuple[int, int]]]


def _cells_where(board: Board, holds: Callable[[int, int], bool]) -> int:
    bits = sum(holds(*divmod(cell, board.columns)) << cell for cell in range(board.rows * board.columns))
    return int(np.uint64(bits).view(np.int64))


def _directions(board: Board, *steps: tuple[int, int]) -> Table[Direction]:
    def direction(down: int, right: int) -> Direction:
        reachable = _cells_where(board, lambda r, c: 0 <= r - down < board.rows and 0 <= c - right < board.columns)
        return Direction(down * board.columns + right if reachable else 0, reachable)

    return table_of(Direction, (direction(*step) for step in steps))


@inlined
def _shifted(cells: int, direction: Direction) -> int:
    return (cells << direction.step if direction.step > 0 else cells >> -direction.step) & direction.reachable


def _connect_four(board: Board) -> Rules:
    directions, in_a_row = _directions(board, (0, 1), (1, 0), (1, 1), (1, -1)), board.in_a_row
    columns = Table(_cells_where(board, lambda _, c, n=n: c == n) for n in range(board.columns))  # type: ignore[misc]

    @inlined
    def play(own: int, other: int, action: int) -> tuple[int, int]:
        empty = columns[action] & ~(own | other)
        return own | empty & -empty, other

    @inlined
    def list_actions(own: int, other: int, actions: Indices, start: int) -> tuple[int, int]:
        for index in range(len(directions)):
            line_ends = other
            for _ in range(in_a_row - 1):
                line_ends = _shifted(line_ends, directions[index]) & other
            if line_ends:
                return 0, -1
        size = 0
        for column in range(len(columns)):
            actions[start + size] = column
            size += columns[column] & ~(own | other) != 0
        return size, 0

    return play, list_actions


def _othello(board: Board) -> Rules:
    steps = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
    directions = _directions(board, *steps)

    @inlined
    def run_from(cells: int, through: int, direction: Direction) -> int:
        run = _shifted(cells, direction) & through
        for _ in range(5):
            run |= _shifted(run, direction) & through
        return run

    @inlined
    def open_cells(own: int, other: int) -> int:
        cells = 0
        for index in range(len(directions)):
            cells |= _shifted(run_from(own, other, directions[index]), directions[index])
        return cells & ~(own | other)

    @inlined
    def play(own: int, other: int, action: int) -> tuple[int, int]:
        stone, flipped = 1 << action if action != _PASS else 0, 0
        for index in range(len(directions)):
            run = run_from(stone, other, directions[index])
            flipped |= run if _shifted(run, directions[index]) & own else 0
        return own | stone | flipped, other & ~flipped

    @inlined
    def list_actions(own: int, other: int, actions: Indices, start: int) -> tuple[int, int]:
        cells, size, lead = open_cells(own, other), 0, 0
        if cells:
            for cell in range(_PASS):
                actions[start + size] = cell
                size += cells >> cell & 1
            return size, 0
        if open_cells(other, own):
            actions[start] = _PASS
            return 1, 0
        for cell in range(_PASS):
            lead += (own >> cell & 1) - (other >> cell & 1)
        return 0, int(lead > 0) - int(lead < 0)

    return play, list_actions
