"""Search trees as arrays, and a simulation's way down and up. Below the root it follows PUCT (Silver et al. 2018).

A position is solved when its game has ended, when a move from it wins for sure, or when all of its moves are solved
(Winands et al. 2008). A simulation stops there, with the exact value.
"""

from typing import NamedTuple

import numpy as np

from evorun.compiler.lanes import Bits, Floats, Indices, inlined
from evorun.games.positions import CHANCE, TERMINAL, Positions

NO_NODE = 0
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)  # of Knuth's MMIX
_LOW_BITS = np.uint64(11)


class Nodes(NamedTuple):
    """Those of all trees, numbered from 1. Node n's edges begin at n × `width`."""

    capacity: int
    width: int
    free_count: Indices  # one number
    free: Indices
    players: Indices
    sizes: Indices  # how many edges it has
    totals: Indices  # its edges' visits, and its own first one
    values: Floats  # for player 0: the network's, or if solved the exact one
    solved: Indices  # 0, or 1 more than the moves that the proof takes
    parents: Indices
    branches: Indices  # which of its parent's edges leads to it
    # By edge.
    actions: Indices
    children: Indices
    visits: Indices
    priors: Floats  # 0 once its child is solved, since nothing is left to explore
    means: Floats  # for the player who chooses it


class Leaves(NamedTuple):
    """New nodes. The rules make a row of positions for each, from its parent's state."""

    used: Indices  # one number
    nodes: Indices
    parents: Indices
    actions: Indices
    trees: Indices


@inlined
def uniform(streams: Bits, tree: int) -> float:
    """In (0, 1), from the tree's own stream."""
    streams[tree] = streams[tree] * _MULTIPLIER + _INCREMENT
    return float((streams[tree] >> _LOW_BITS) + 0.5) * 2.0**-53


@inlined
def for_mover(nodes: Nodes, node: int, value: float) -> float:
    """From player 0's view to that of the player to move, or back. A player may move twice."""
    return -value if nodes.players[node] == 1 else value


@inlined
def edges_of(nodes: Nodes, node: int) -> range:
    return range(node * nodes.width, node * nodes.width + nodes.sizes[node])


@inlined
def new_node(nodes: Nodes) -> int:
    nodes.free_count[0] -= 1
    return int(nodes.free[nodes.free_count[0]])


@inlined
def expand(nodes: Nodes, node: int, positions: Positions, row: int) -> None:
    start, player = positions.starts[row], positions.players[row]
    nodes.players[node], nodes.sizes[node], nodes.totals[node] = player, positions.starts[row + 1] - start, 1
    nodes.values[node], nodes.solved[node] = for_mover(nodes, node, positions.values[row]), player == TERMINAL
    for move in range(nodes.sizes[node]):
        edge = node * nodes.width + move
        nodes.actions[edge], nodes.priors[edge] = positions.actions[start + move], positions.priors[start + move]
        nodes.children[edge], nodes.visits[edge] = NO_NODE, 0
        nodes.means[edge] = positions.values[row]  # untried, it is as good as the position


@inlined
def choose(nodes: Nodes, node: int, exploration: float, streams: Bits, tree: int) -> int:
    """The edge to follow."""
    chosen = node * nodes.width
    if nodes.players[node] == CHANCE:
        left = uniform(streams, tree)
        for chosen in edges_of(nodes, node):
            left -= nodes.priors[chosen]
            if left < 0:
                break
        return chosen
    reach, best = np.float32(exploration * nodes.totals[node] ** 0.5), np.float32(-np.inf)
    for edge in edges_of(nodes, node):
        score = nodes.means[edge] + reach * nodes.priors[edge] / np.float32(1 + nodes.visits[edge])
        chosen, best = (edge, score) if score > best else (chosen, best)
    return chosen


@inlined
def descend(nodes: Nodes, leaves: Leaves, node: int, edge: int, exploration: float, streams: Bits, tree: int) -> bool:
    """From that edge of that node. Whether it has made a leaf; else the simulation is over."""
    while nodes.children[edge]:
        child = nodes.children[edge]
        if nodes.solved[child]:
            back_up(nodes, child)
            return False
        node, edge = child, choose(nodes, child, exploration, streams, tree)
    leaf, row = new_node(nodes), leaves.used[0]
    nodes.children[edge], nodes.parents[leaf], nodes.branches[leaf] = leaf, node, edge - node * nodes.width
    leaves.nodes[row], leaves.parents[row], leaves.actions[row], leaves.trees[row] = (
        leaf,
        node,
        nodes.actions[edge],
        tree,
    )
    leaves.used[0] += 1
    return True


@inlined
def back_up(nodes: Nodes, node: int) -> None:
    value = nodes.values[node]
    while nodes.parents[node]:
        parent = nodes.parents[node]
        if nodes.players[parent] != CHANCE:
            edge = parent * nodes.width + nodes.branches[node]
            nodes.totals[parent] += 1
            nodes.visits[edge] += 1
            if nodes.solved[node]:
                nodes.means[edge], nodes.priors[edge] = for_mover(nodes, parent, value), 0
                _try_to_solve(nodes, parent)
                value = nodes.values[parent] if nodes.solved[parent] else value
            else:
                change = for_mover(nodes, parent, value) - nodes.means[edge]
                nodes.means[edge] += change / np.float32(nodes.visits[edge])
        node = parent


@inlined
def is_solved(nodes: Nodes, edge: int) -> bool:
    """A leaf that waits for its position has no visit yet."""
    return bool(nodes.visits[edge] > 0 and nodes.solved[nodes.children[edge]] > 0)


@inlined
def best_solved(nodes: Nodes, node: int) -> int:
    """Of its solved edges. A win is hurried, or it might never come; anything else is put off."""
    best, best_rank = -1, (np.float64(-np.inf), np.int64(0))
    for edge in edges_of(nodes, node):
        if is_solved(nodes, edge):
            value, moves = np.float64(nodes.means[edge]), np.int64(nodes.solved[nodes.children[edge]])
            rank = value, -moves if value > 0 else moves
            if rank > best_rank:
                best, best_rank = edge, rank
    return best


@inlined
def _try_to_solve(nodes: Nodes, node: int) -> None:
    best, open_edges = best_solved(nodes, node), 0
    for edge in edges_of(nodes, node):
        open_edges += not is_solved(nodes, edge)
    if nodes.means[best] >= 1 or not open_edges:
        child = nodes.children[best]
        nodes.values[node], nodes.solved[node] = nodes.values[child], nodes.solved[child] + 1


@inlined
def free_all_but(nodes: Nodes, roots: Indices, count: int) -> None:
    """Keep those subtrees, and cut them from their parents. A negative total marks a node that is kept."""
    stack, height = nodes.free, 0
    for tree in range(count):
        if roots[tree]:
            nodes.parents[roots[tree]], stack[height], height = NO_NODE, roots[tree], height + 1
    while height:
        node, height = stack[height - 1], height - 1
        nodes.totals[node] *= -1
        for edge in edges_of(nodes, node):
            stack[height] = nodes.children[edge]
            height += nodes.children[edge] != NO_NODE
    free_count = 0
    for node in range(nodes.capacity - 1, NO_NODE, -1):  # so that the lowest are taken first
        nodes.free[free_count] = node
        free_count += nodes.totals[node] >= 0
        nodes.totals[node] = abs(nodes.totals[node])
    nodes.free_count[0] = free_count
