"""What a search does at its roots: where its simulations go, and what it finds.

Gumbel search (Danihelka et al. 2022) draws moves without replacement and visits them in sweeps, halving their number as
it goes. A sweep's simulations are in different subtrees, so they share a batch.
"""

import math
from typing import NamedTuple

import numpy as np

from evorun.compiler.cache import Kernel
from evorun.compiler.lanes import Bits, Doubles, Floats, Indices, inlined
from evorun.games.positions import CHANCE, ROWS, Positions
from evorun.games.trees import (
    NO_NODE,
    Leaves,
    Nodes,
    back_up,
    best_solved,
    choose,
    descend,
    expand,
    for_mover,
    free_all_but,
    is_solved,
    new_node,
    uniform,
)

_VISITS_AT_FIRST = 50  # the paper's c_visit
_DROPPED = -1e12  # below any score, for each sweep that a move has missed
_RULED_OUT = -1e30
_LEAST_PRIOR = 1e-30


class Roots(NamedTuple):
    simulations: int
    exploration: float
    candidates: int  # moves that Gumbel search draws, or 0 for PUCT
    value_scale: float
    temperature: float
    # By tree.
    nodes: Indices  # at first the subtree to go on with, if any
    streams: Bits
    spent: Indices  # simulations
    waiting: Indices  # leaves
    considered: Indices  # moves in each sweep of this phase
    sweeps_left: Indices  # in this phase
    values: Floats  # for the player to move
    best: Indices  # a move
    drawn: Indices  # a move, in proportion to its visits^(1 / temperature)
    # By move, as in the roots' positions.
    noise: Doubles  # Gumbel's
    tallies: Indices  # visits in this search
    scores: Doubles
    policies: Floats
    subtrees: Indices


def search_start_kernel() -> Kernel:
    def start(nodes_at: tuple[Nodes], roots_at: tuple[Roots], starting_at: tuple[Positions]) -> None:
        nodes, roots, starting = nodes_at[0], roots_at[0], starting_at[0]
        free_all_but(nodes, roots.nodes, starting.counts[ROWS])
        for tree in range(starting.counts[ROWS]):
            if not roots.nodes[tree]:
                root = roots.nodes[tree] = new_node(nodes)
                nodes.parents[root] = NO_NODE
                expand(nodes, root, starting, tree)
            roots.spent[tree] = roots.waiting[tree] = roots.considered[tree] = roots.sweeps_left[tree] = 0
            for move in _moves_of(starting, tree):
                edge = _edge_of(nodes, roots, starting, tree, move)
                roots.tallies[move], nodes.priors[edge] = 0, 0 if is_solved(nodes, edge) else starting.priors[move]

    return start


def search_round_kernel() -> Kernel:
    def advance(
        nodes_at: tuple[Nodes],
        roots_at: tuple[Roots],
        starting_at: tuple[Positions],
        leaves_at: tuple[Leaves],
        reached_at: tuple[Positions],
    ) -> None:
        """Take in the leaves that have been `reached`, and make the next ones. With none, the search is over."""
        nodes, roots, starting, leaves = nodes_at[0], roots_at[0], starting_at[0], leaves_at[0]
        count, leaves.used[0] = leaves.used[0], 0
        for row in range(count):
            leaf, tree = leaves.nodes[row], leaves.trees[row]
            expand(nodes, leaf, reached_at[0], row)
            roots.waiting[tree] -= 1
            if nodes.players[leaf] == CHANCE:
                _simulate(nodes, roots, leaves, tree, leaf, choose(nodes, leaf, 0.0, roots.streams, tree))
            else:
                back_up(nodes, leaf)
        for tree in range(starting.counts[ROWS]):
            root = roots.nodes[tree]
            while not roots.waiting[tree] and roots.spent[tree] < roots.simulations and not nodes.solved[root]:
                for _ in range(_plan_sweep(nodes, roots, starting, tree) if roots.candidates else 1):
                    if roots.candidates:
                        edge = _edge_of(nodes, roots, starting, tree, _take_next(roots, starting, tree))
                    else:
                        edge = choose(nodes, root, roots.exploration, roots.streams, tree)
                    roots.spent[tree] += 1
                    _simulate(nodes, roots, leaves, tree, root, edge)
        if not leaves.used[0]:
            for tree in range(starting.counts[ROWS]):
                _conclude(nodes, roots, starting, tree)

    return advance


@inlined
def _moves_of(starting: Positions, tree: int) -> range:
    return range(starting.starts[tree], starting.starts[tree + 1])


@inlined
def _edge_of(nodes: Nodes, roots: Roots, starting: Positions, tree: int, move: int) -> int:
    return int(roots.nodes[tree] * nodes.width + move - starting.starts[tree])


@inlined
def _simulate(nodes: Nodes, roots: Roots, leaves: Leaves, tree: int, node: int, edge: int) -> None:
    roots.waiting[tree] += descend(nodes, leaves, node, edge, roots.exploration, roots.streams, tree)


@inlined
def _plan_sweep(nodes: Nodes, roots: Roots, starting: Positions, tree: int) -> int:
    """Rank the moves, and say how many of them to visit. Each phase gets an equal share of the simulations."""
    if not roots.sweeps_left[tree]:
        drawn, phases = min(roots.candidates, nodes.sizes[roots.nodes[tree]]), 1
        while 1 << phases < drawn:
            phases += 1
        considered = min(drawn, max(2, roots.considered[tree] // 2)) if roots.considered[tree] else drawn
        roots.considered[tree], roots.sweeps_left[tree] = considered, max(1, roots.simulations // (phases * considered))
    roots.sweeps_left[tree] -= 1
    _improve_logits(nodes, roots, starting, tree)
    _rank(roots, starting, tree)
    return int(min(roots.considered[tree], roots.simulations - roots.spent[tree]))


@inlined
def _improve_logits(nodes: Nodes, roots: Roots, starting: Positions, tree: int) -> float:
    """Into `scores`: the prior's logits plus the scaled values. Returns the value that untried moves are given."""
    root, most_visits, tried_prior, tried_value = roots.nodes[tree], 0, _LEAST_PRIOR, 0.0
    for move in _moves_of(starting, tree):
        edge = _edge_of(nodes, roots, starting, tree, move)
        if nodes.visits[edge]:
            most_visits, tried_prior = max(most_visits, nodes.visits[edge]), tried_prior + starting.priors[move]
            tried_value += starting.priors[move] * nodes.means[edge]
    total = nodes.totals[root]
    untried = (starting.values[tree] + (total - 1) * tried_value / tried_prior) / total
    scale = (_VISITS_AT_FIRST + most_visits) * roots.value_scale
    for move in _moves_of(starting, tree):
        edge = _edge_of(nodes, roots, starting, tree, move)
        logit = math.log(starting.priors[move] + _LEAST_PRIOR)
        score = logit + scale * (nodes.means[edge] if nodes.visits[edge] else untried)
        roots.scores[move] = _RULED_OUT if _is_ruled_out(nodes, root, edge) else score
    return float(untried)


@inlined
def _is_ruled_out(nodes: Nodes, root: int, edge: int) -> bool:
    if nodes.solved[root]:
        return not (is_solved(nodes, edge) and nodes.means[edge] == for_mover(nodes, root, nodes.values[root]))
    return bool(nodes.means[edge] <= -1 and is_solved(nodes, edge))


@inlined
def _rank(roots: Roots, starting: Positions, tree: int) -> None:
    sweeps = 0
    for move in _moves_of(starting, tree):
        sweeps = max(sweeps, roots.tallies[move])
    for move in _moves_of(starting, tree):
        roots.scores[move] += roots.noise[move] + _DROPPED * (sweeps - roots.tallies[move])


@inlined
def _top(roots: Roots, starting: Positions, tree: int) -> int:
    """Even among scores that are not numbers, one that has not been taken."""
    top = starting.starts[tree]
    for move in _moves_of(starting, tree):
        if roots.scores[move] > roots.scores[top] or roots.scores[top] == -np.inf:
            top = move
    return int(top)


@inlined
def _take_next(roots: Roots, starting: Positions, tree: int) -> int:
    move = _top(roots, starting, tree)
    roots.scores[move] = -np.inf
    roots.tallies[move] += 1
    return move


@inlined
def _conclude(nodes: Nodes, roots: Roots, starting: Positions, tree: int) -> None:
    """The policy is the softmax of the improved logits, or for PUCT each move's share of the visits."""
    root, moves = roots.nodes[tree], _moves_of(starting, tree)
    untried = _improve_logits(nodes, roots, starting, tree)
    if not roots.candidates:
        for move in moves:
            edge = _edge_of(nodes, roots, starting, tree, move)
            if roots.scores[move] != _RULED_OUT:  # the value, and then the prior, break ties
                tie_breaker = 0.01 * (nodes.means[edge] + 1) * min(1, nodes.visits[edge]) + 1e-6 * starting.priors[move]
                roots.scores[move] = math.log(nodes.visits[edge] + tie_breaker + _LEAST_PRIOR)
    top, total, value = roots.scores[_top(roots, starting, tree)], 0.0, 0.0
    for move in moves:
        roots.policies[move] = math.exp(roots.scores[move] - top)
        total += roots.policies[move]
    for move in moves:
        edge = _edge_of(nodes, roots, starting, tree, move)
        roots.policies[move] /= total
        roots.subtrees[move] = nodes.children[edge]
        value += roots.policies[move] * (nodes.means[edge] if nodes.visits[edge] else untried)
    roots.values[tree] = value
    if nodes.solved[root]:
        roots.best[tree] = roots.drawn[tree] = starting.starts[tree] + best_solved(nodes, root) - root * nodes.width
    else:
        if roots.candidates:
            _rank(roots, starting, tree)
        roots.best[tree] = _top(roots, starting, tree)
        roots.drawn[tree] = _draw(nodes, roots, starting, tree) if roots.temperature else roots.best[tree]


@inlined
def _draw(nodes: Nodes, roots: Roots, starting: Positions, tree: int) -> int:
    """The largest logit plus Gumbel noise is a draw from the softmax."""
    for move in _moves_of(starting, tree):
        edge = _edge_of(nodes, roots, starting, tree, move)
        if _is_ruled_out(nodes, roots.nodes[tree], edge):
            roots.scores[move] = -np.inf
        else:
            noise = -math.log(-math.log(uniform(roots.streams, tree)))
            roots.scores[move] = math.log(nodes.visits[edge] + _LEAST_PRIOR) / roots.temperature + noise
    return _top(roots, starting, tree)
