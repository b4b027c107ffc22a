"""The one search, of many positions at once. Kernels walk the trees, and their leaves reach the network in batches."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evorun.compiler.cache import load_kernel, packed
from evorun.games.expansion import expander_of
from evorun.games.positions import WIDEST, Batch, State
from evorun.games.roots import Roots, search_round_kernel, search_start_kernel
from evorun.games.trees import NO_NODE, Leaves, Nodes

if TYPE_CHECKING:
    from evorun.games.evaluator import PolicyValueEvaluator

_NOISE_CONCENTRATION = 10.0  # shared among the legal actions, which gives AlphaZero's α for chess, shogi and Go
_BY_NODE = ("free", "players", "sizes", "totals", "values", "solved", "parents", "branches")
_BY_EDGE = ("actions", "children", "visits", "priors", "means")


class Settings(NamedTuple):
    """As in `Roots`. The defaults are those of a match."""

    simulations: int
    exploration: float
    candidates: int = 0
    value_scale: float = 0.0
    temperature: float = 0.0
    noise_share: float = 0.0  # of a Dirichlet draw, in the root's prior

    @property
    def leaves_at_once(self) -> int:
        """Of one tree."""
        return max(1, min(self.candidates, self.simulations))


class Search:
    """For up to that many `trees`. After `run`, `starting` has their positions and `roots` what was found."""

    def __init__(self, evaluator: "PolicyValueEvaluator", settings: Settings, trees: int, padded: bool = True) -> None:
        self.evaluator, self._padded, room = evaluator, padded, trees * settings.leaves_at_once
        self._start, self._advance = load_kernel(search_start_kernel), load_kernel(search_round_kernel)
        self._noise_share = settings.noise_share
        self._expander = expander_of(evaluator.encoder.game)
        self.starting, self._reached = Batch(evaluator.encoder, trees), Batch(evaluator.encoder, room)
        self.roots = _roots(settings, trees, len(self.starting.positions.actions))
        self._leaves = Leaves(np.zeros(1, np.int32), *np.zeros((4, room), np.int32))
        self._packed_roots, self._packed_leaves = packed(self.roots), packed(self._leaves)
        self._nodes = _no_nodes()
        self._grow(room + 1, 1)

    def run(
        self,
        states: Sequence[State],
        seeds: ArrayLike = 0,
        subtrees: ArrayLike = NO_NODE,
        noise: np.random.Generator | None = None,
    ) -> None:
        """`seeds` decide the dice within each tree. `subtrees` are from the last run, for the moves played since."""
        starting, reached, leaves, count = self.starting, self._reached, self._leaves, len(states)
        starting.fill(states)
        self.evaluator.answer(starting, self._padded)
        self.roots.nodes[:count], self.roots.streams[:count] = subtrees, seeds
        if noise:
            self._add_noise(noise, starting.positions.starts[: count + 1])
        self._make_room(starting)
        self._start(self._packed_nodes, self._packed_roots, starting.packed)
        self._expander.plant(self.roots.nodes, states, starting)
        leaves.used[0], leaves_used = 0, leaves.used.data
        while True:
            self._make_room(reached)
            self._advance(self._packed_nodes, self._packed_roots, starting.packed, self._packed_leaves, reached.packed)
            if not leaves_used[0]:
                return
            self._expander.reach(leaves, self._packed_leaves, reached)
            self.evaluator.answer(reached, self._padded)

    def best_actions(self, count: int) -> list[int]:
        actions: list[int] = self.starting.positions.actions[self.roots.best[:count]].tolist()
        return actions

    def is_solved(self, tree: int) -> bool:
        return bool(self._nodes.solved[self.roots.nodes[tree]])

    def _add_noise(self, generator: np.random.Generator, starts: NDArray[np.int32]) -> None:
        if self.roots.candidates:
            self.roots.noise[: starts[-1]] = generator.gumbel(size=starts[-1])
        if self._noise_share:
            sizes, priors = np.diff(starts), self.starting.positions.priors[: starts[-1]]
            draws = generator.standard_gamma((_NOISE_CONCENTRATION / sizes).repeat(sizes))
            priors += self._noise_share * (draws / np.add.reduceat(draws, starts[:-1]).repeat(sizes) - priors)

    def _make_room(self, batch: Batch) -> None:
        """For that batch's edges, and for one more round's leaves."""
        is_full, nodes = self._free_count[0] < self._reached.room, self._nodes
        if is_full or batch.counts[WIDEST] > nodes.width:
            self._grow(nodes.capacity * (2 if is_full else 1), max(nodes.width, -(-batch.counts[WIDEST] // 8) * 8))

    def _grow(self, capacity: int, width: int) -> None:
        old = self._nodes
        added = capacity - old.capacity
        by_node = {name: np.pad(getattr(old, name), (0, added)) for name in _BY_NODE}
        by_edge = {name: np.pad(getattr(old, name), ((0, added), (0, width - old.width))) for name in _BY_EDGE}
        self._nodes = nodes = old._replace(capacity=capacity, width=width, **by_node, **by_edge)
        nodes.free[nodes.free_count[0] :][:added] = np.arange(capacity - 1, old.capacity - 1, -1)
        nodes.free_count[0] += added
        self._packed_nodes, self._free_count = packed(nodes), nodes.free_count.data
        self._expander.grow(capacity)


def _no_nodes() -> Nodes:
    floats = ("values", "priors", "means")
    shapes = {"free_count": (1,), **dict.fromkeys(_BY_NODE, (1,)), **dict.fromkeys(_BY_EDGE, (1, 1))}
    arrays = {name: np.zeros(shape, np.float32 if name in floats else np.int32) for name, shape in shapes.items()}
    return Nodes(capacity=1, width=1, **arrays)  # type: ignore[arg-type]


def _roots(settings: Settings, trees: int, moves: int) -> Roots:
    by_tree = ("nodes", "spent", "waiting", "considered", "sweeps_left", "best", "drawn")
    return Roots(
        **{name: value for name, value in settings._asdict().items() if name in Roots._fields},
        **{name: np.zeros(trees, np.int32) for name in by_tree},  # type: ignore[arg-type]
        streams=np.zeros(trees, np.uint64),
        values=np.zeros(trees, np.float32),
        noise=np.zeros(moves),
        tallies=np.zeros(moves, np.int32),
        scores=np.zeros(moves),
        policies=np.zeros(moves, np.float32),
        subtrees=np.zeros(moves, np.int32),
    )
