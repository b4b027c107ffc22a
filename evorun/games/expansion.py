"""The game's state at each node of a search, kept by OpenSpiel or by compiled rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evorun.compiler.cache import load_kernel, packed
from evorun.compiler.lanes import Indices
from evorun.games.boards import Board, Stones, board_of, board_reading_kernel, board_rules_kernel
from evorun.games.positions import Batch, Game, State
from evorun.games.trees import Leaves


class OpenSpielExpander:
    def __init__(self) -> None:
        self._states: list[State] = []

    def grow(self, nodes: int) -> None:
        self._states += [None] * (nodes - len(self._states))

    def plant(self, nodes: Indices, states: Sequence[State], batch: Batch) -> None:
        """The states of the first of those nodes, which the batch holds."""
        for node, state in zip(nodes.tolist(), states, strict=False):
            self._states[node] = state

    def reach(self, leaves: Leaves, packed_leaves: Any, batch: Batch) -> None:
        """Make the leaves' states, and fill the batch with them."""
        states, parents = self._states, leaves.parents[: leaves.used.data[0]].tolist()
        children = [states[parent].child(action) for parent, action in zip(parents, leaves.actions.data, strict=False)]
        for node, child in zip(leaves.nodes.data, children, strict=False):
            states[node] = child
        batch.fill(children)


class BoardExpander:
    def __init__(self, board: Board) -> None:
        self._read, self._reach = load_kernel(board_reading_kernel, board), load_kernel(board_rules_kernel, board)
        self._stones = Stones(*np.zeros((3, 0), np.int64))

    def grow(self, nodes: int) -> None:
        self._stones = Stones(*(np.pad(part, (0, nodes - len(part))) for part in self._stones))
        self._packed = packed(self._stones)

    def plant(self, nodes: Indices, states: Sequence[State], batch: Batch) -> None:
        self._read(self._packed, nodes, batch.packed)

    def reach(self, leaves: Leaves, packed_leaves: Any, batch: Batch) -> None:
        self._reach(self._packed, packed_leaves, batch.packed)


def expander_of(game: Game) -> OpenSpielExpander | BoardExpander:
    """A search finds the same with either, bit for bit."""
    return BoardExpander(board) if (board := board_of(game)) else OpenSpielExpander()
