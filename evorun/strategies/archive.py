"""The archive of MAP-Elites (Mouret and Clune 2015): the fittest member in each cell of a space of measures."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from evorun.compute.arrays import Array

_MARGIN = 0.1  # of its width, by which a range that has to grow goes past the newcomers
_SAMPLES_A_CELL, _LLOYD_ROUNDS = 25, 12
_DISTANCES_AT_ONCE = 2**20


class Members(NamedTuple):
    """A row for each."""

    parameters: Array
    fitness: Array
    returns: Array
    measures: Array

    def take(self, rows: Array) -> "Members":
        return Members(*(column[rows] for column in self))


class Archive:
    """`shape` is a grid's; or with `centres`, which are in the unit cube, the count of Voronoi cells.

    `ranges` has a row for each measure. Values beyond it count for the nearest cell, but a row of NaN follows them.
    """

    def __init__(self, shape: tuple[int, ...], ranges: Array, size: int, centres: Array = None) -> None:
        self.shape, self.ranges, self.centres = shape, np.array(ranges, float), centres
        self._follows, cells = np.isnan(self.ranges[:, 0]), math.prod(shape)
        numbers = np.full(cells, -math.inf), np.zeros(cells), np.zeros((cells, len(ranges)))
        self.elites = Members(np.zeros((cells, size), np.float32), *numbers)

    @property
    def filled(self) -> Array:
        return np.flatnonzero(self.elites.fitness > -math.inf)

    def cells_of(self, measures: Array) -> Array:
        """As flat numbers."""
        low, high = self.ranges.T
        shares = ((measures - low) / (high - low)).clip(0, 1)
        if self.centres is not None:
            return _nearest(shares, self.centres)
        # Without the nudge, rounding could put a value that is on an edge, as 1/49 is among 49 cells, below it.
        return np.ravel_multi_index(tuple((shares * self.shape + 1e-9).astype(int).T), self.shape, mode="clip")

    def hopefuls(self, members: Members) -> Array:
        """The rows that would get a cell, or widen a range."""
        rows = _usable(members)
        measures, (low, high) = members.measures[rows], self.ranges.T
        beyond = (self._follows & ~((low <= measures) & (measures <= high))).any(axis=1)
        return np.union1d(rows[beyond], self._winners(members, rows[~beyond])[0])

    def add(self, members: Members) -> int:
        """Returns how many have got a cell. A tie goes to the holder, and else to the earlier row."""
        rows = _usable(members)
        if len(rows) and self._widened(members.measures[rows]):
            holders = self.elites.take(self.filled)
            self.elites.fitness.fill(-math.inf)
            self._place(holders, _usable(holders))
        return self._place(members, rows)

    def _place(self, members: Members, rows: Array) -> int:
        rows, cells = self._winners(members, rows)
        for kept, column in zip(self.elites, members, strict=True):
            kept[cells] = column[rows]
        return len(rows)

    def _winners(self, members: Members, rows: Array) -> tuple[Array, Array]:
        rows = rows[np.argsort(-members.fitness[rows], kind="stable")]
        cells, firsts = np.unique(self.cells_of(members.measures[rows]), return_index=True)
        wins = members.fitness[rows[firsts]] > self.elites.fitness[cells]
        return rows[firsts][wins], cells[wins]

    def _widened(self, measures: Array) -> bool:
        before, seen = self.ranges, np.stack([measures.min(axis=0), measures.max(axis=0)], axis=1)
        hull = np.stack([np.fmin(before[:, 0], seen[:, 0]), np.fmax(before[:, 1], seen[:, 1])], axis=1)
        margins = np.maximum(_MARGIN * np.diff(hull), 1e-9 * abs(hull).max(axis=1, keepdims=True) + 1e-30)
        moves = self._follows[:, None] & (hull != before)
        self.ranges = np.where(moves, hull + margins * [-1, 1], before)
        return bool(moves.any())

    def figures(self, floor: float) -> dict[str, float]:
        above = (self.elites.returns[filled := self.filled] - floor).clip(min=0)
        return {"coverage": len(filled) / len(self.elites.fitness), "qd_score": float(above.sum())}

    def emptied(self) -> "Archive":
        """With the same cells for good, and no room for parameters."""
        return Archive(self.shape, self.ranges, 0, self.centres)

    def state_dict(self) -> dict[str, Any]:
        cells = {"shape": self.shape, "ranges": self.ranges, "centres": self.centres, "follows": self._follows}
        return {**cells, "filled": self.filled, "elites": self.elites.take(self.filled)._asdict()}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Archive":
        elites = Members(**state["elites"])
        archive = cls(state["shape"], state["ranges"], elites.parameters.shape[1], state["centres"])
        archive._follows = state["follows"]
        for kept, column in zip(archive.elites, elites, strict=True):
            kept[state["filled"]] = column
        return archive


def _usable(members: Members) -> Array:
    return np.flatnonzero(np.isfinite(members.fitness) & np.isfinite(members.measures).all(axis=1))


def voronoi_centres(cells: int, dimensions: int) -> Array:
    """Spread by Lloyd's algorithm (Vassiliades et al. 2018). Every run gets the same, so that runs can be compared."""
    samples = np.random.default_rng(0).random((cells * _SAMPLES_A_CELL, dimensions))
    centres = samples[:cells].copy()
    for _ in range(_LLOYD_ROUNDS):
        owners, sums = _nearest(samples, centres), np.zeros_like(centres)
        np.add.at(sums, owners, samples)
        counts = np.bincount(owners, minlength=cells)[:, None]
        np.divide(sums, counts, out=centres, where=counts > 0)
    return centres


def _nearest(points: Array, centres: Array) -> Array:
    """In torch, which a run keeps to one thread."""
    others, parts = torch.as_tensor(centres), torch.as_tensor(points).split(_DISTANCES_AT_ONCE // len(centres) + 1)
    squares = others.square().sum(dim=1)
    return np.concatenate([torch.addmm(squares, part, others.T, alpha=-2).numpy().argmin(axis=1) for part in parts])


def iso_line(parents: Array, partners: Array, sigma: float, line_sigma: float, noise: Array) -> Array:
    """Vassiliades and Mouret 2018. `noise` is normal, with one more column than the parents."""
    children = partners - parents
    children *= line_sigma * noise[:, -1:]
    children += parents
    children += sigma * noise[:, :-1]
    return children
