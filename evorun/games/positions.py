"""States as the network sees them, a batch at a time."""

import math
import struct
import threading
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evorun.compiler.cache import packed
from evorun.compiler.lanes import Bits, Floats, Indices, Words
from evorun.games.own import is_in_python

Game: TypeAlias = Any
State: TypeAlias = Any
BLOCK = 64  # floats that a kernel reads at once, and so may read past the last input
CHANCE, TERMINAL = -1, -4  # OpenSpiel's player numbers
# What `Positions.counts` holds: the rows in use, the most actions of any, and how the cache has fared.
ROWS, WIDEST, UNKNOWN, HITS, MISSES = range(5)


class Positions(NamedTuple):
    """The rules fill in what they know. For each row with a player to move, the evaluator adds priors and a value."""

    counts: Indices
    input_size: int
    inputs: Floats
    players: Indices
    starts: Indices  # of each row's actions and priors, and then their end
    actions: Indices  # those that are legal, or chance's outcomes
    priors: Floats
    values: Floats  # in [−1, 1], for the player to move; or a finished game's result for player 0
    # The evaluator's working space.
    input_words: Words  # the same memory as `inputs`
    keys: Bits  # two a row
    unknown: Indices  # the first row of each position that the cache lacks
    answered_by: Indices  # that first row, for each row that the cache lacks; else −1
    seen: Indices  # a hash table of `unknown`
    outputs: Floats  # the network's, for each of `unknown`
    output_size: int


class Batch:
    """Room for that many positions."""

    def __init__(self, encoder: "Encoder", rows: int) -> None:
        self.room, self._encoder, game = rows, encoder, encoder.game
        input_size, output_size = math.prod(encoder.shape), game.num_distinct_actions() + 1
        moves = rows * max(output_size, game.max_chance_outcomes())
        inputs = np.zeros(rows * input_size + BLOCK, np.float32)[:-BLOCK].reshape(rows, input_size)
        self.positions = Positions(
            counts=np.zeros(5, np.int32),
            input_size=input_size,
            inputs=inputs,
            players=np.zeros(rows, np.int32),
            starts=np.zeros(rows + 1, np.int32),
            actions=np.zeros(moves, np.int32),
            priors=np.zeros(moves, np.float32),
            values=np.zeros(rows, np.float32),
            input_words=inputs.view(np.uint32),
            keys=np.zeros(2 * rows, np.uint64),
            unknown=np.zeros(rows, np.int32),
            answered_by=np.zeros(rows, np.int32),
            seen=np.zeros(2 * rows, np.int32),
            outputs=np.zeros((rows, output_size), np.float32),
            output_size=output_size,
        )
        self.packed, self._is_in_python = packed(self.positions), is_in_python(game)
        # Python reads and writes single items of these several times as fast as NumPy's.
        self.counts, self._starts, self._actions, self._players = (
            getattr(self.positions, name).data for name in ("counts", "starts", "actions", "players")
        )
        self._observations = [row[: encoder.observation_size].data for row in self.positions.inputs]
        self._seats, self._scale = self.positions.inputs[:, encoder.observation_size :], 1 / game.max_utility()

    def fill(self, states: Sequence[State]) -> None:
        """From OpenSpiel. A search of a game without compiled rules spends most of its time here."""
        observe, observed = self._encoder.observer()
        players, observations, actions, sizes = self._players, self._observations, list[int](), []
        for row, state in enumerate(states):
            players[row] = player = state.current_player()
            if player >= 0:
                observe(state, player)
                observations[row][:] = observed
                legal = state.legal_actions()
            elif player == TERMINAL:
                legal, self.positions.values[row] = [], state.player_return(0) * self._scale
            else:
                legal, chances = zip(*state.chance_outcomes(), strict=True)
                self.positions.priors[len(actions) : len(actions) + len(legal)] = chances
            if self._is_in_python:
                _require_sound(state, legal)
            actions += legal
            sizes.append(len(legal))
        rows = self.counts[ROWS] = len(states)
        self.counts[WIDEST] = max(sizes)
        struct.pack_into(f"{rows + 1}i", self._starts, 0, 0, *accumulate(sizes))  # several times as fast as NumPy
        struct.pack_into(f"{len(actions)}i", self._actions, 0, *actions)
        self._seats[:rows] = self.positions.players[:rows, None]

    def moves_of(self, row: int) -> slice:
        """Where its actions and priors are."""
        return slice(self._starts[row], self._starts[row + 1])


def _require_sound(state: State, legal: Sequence[int]) -> None:
    """Kernels check no index, so a mistake in a user's rules must not reach them."""
    count = state.get_game().num_distinct_actions()
    if state.is_terminal() and not math.isfinite(result := state.player_return(0)):
        raise ValueError(f"the result is {result}, after the moves {state.history()}")
    if state.current_player() >= 0 and not (legal and min(legal) >= 0 and max(legal) < count):
        raise ValueError(f"num_distinct_actions is {count}, but {tuple(legal)} are legal after {state.history()}")


class Encoder:
    """The network's input is the observation tensor, then a plane, or a number, for the player to move."""

    def __init__(self, game: Game) -> None:
        shape = game.observation_tensor_shape()
        self.game, self.observation_size = game, math.prod(shape)
        self.shape = (shape[0] + 1, *shape[1:]) if len(shape) == 3 else (self.observation_size + 1,)
        self._of_thread = threading.local()

    def inputs(self, state: State) -> NDArray[np.float32]:
        """If no player is to move, player 0's."""
        observe, observed = self.observer()
        observe(state, player := max(state.current_player(), 0))
        inputs = np.full(math.prod(self.shape), player, np.float32)
        inputs[: self.observation_size] = observed
        return inputs.reshape(self.shape)

    def observer(self) -> tuple[Any, Any]:
        """This thread's `observe(state, player)` and the buffer that it fills: faster than `observation_tensor`."""
        if not hasattr(self._of_thread, "observer"):
            self._of_thread.observer = _make_observer(self.game, self.observation_size)
        return self._of_thread.observer


def _make_observer(game: Game, size: int) -> tuple[Any, Any]:
    from open_spiel.python.observation import make_observation

    observation = make_observation(game)
    if not is_in_python(game):
        return observation.set_from, observation.tensor.data
    observed = np.zeros(size, np.float32)

    def observe(state: State, player: int) -> None:
        """A user's observer may have another dtype, or replace its tensor."""
        observation.set_from(state, player)
        observed[:] = np.ravel(observation.tensor)

    return observe, observed.data
