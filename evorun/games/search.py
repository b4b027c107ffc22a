"""PUCT search (Silver et al. 2018), written as generators so that many searches can share each batch."""

import math
import random
from collections.abc import Generator, Iterable
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from evorun.games.rules import Encoder, Position, State

Result = TypeVar("Result")
_CHANCE, _TERMINAL = -1, -4  # OpenSpiel's player numbers
_NOISE_CONCENTRATION = 10.0  # shared among the legal actions, which gives AlphaZero's α for chess, shogi and Go


class Evaluation(NamedTuple):
    value: float  # in [−1, 1], for the player to move
    prior: tuple[float, ...]  # in the order of the legal actions


class Evaluator(Protocol):
    encoder: Encoder

    def lookup(self, position: Position) -> Evaluation | None: ...

    def compute(self, positions: list[Position]) -> list[Evaluation]: ...


# Work that pauses whenever it needs the network, and ends with a result.
Thinking: TypeAlias = Generator[tuple[Evaluator, Position], Evaluation, Result]


def in_lockstep(tasks: Iterable[Thinking[Result]]) -> list[Result]:
    """Advance each task until it needs the network, answer all at once, and repeat. No timing is involved."""
    running, results = dict(enumerate(tasks)), {}
    answers: dict[int, Evaluation | None] = dict.fromkeys(running)
    while answers:
        questions: dict[Evaluator, dict[int, Position]] = {}
        for index, answer in answers.items():
            try:
                evaluator, position = running[index].send(answer)  # type: ignore[arg-type]
                questions.setdefault(evaluator, {})[index] = position
            except StopIteration as end:
                results[index] = end.value
        answers = {}
        for evaluator, asked in questions.items():
            answers.update(zip(asked, evaluator.compute(list(asked.values())), strict=True))
    return [results[index] for index in running]


class Node:
    """`means` are for the player to move here; `value` is for player 0."""

    __slots__ = ("actions", "children", "curiosity", "means", "player", "prior", "state", "total", "value", "visits")

    def __init__(self, state: State) -> None:
        self.state, self.player = state, state.current_player()

    def expand(self, actions: tuple[int, ...], prior: tuple[float, ...], value: float) -> None:
        self.actions, self.prior, self.value = actions, prior, -value if self.player == 1 else value
        self.total = 0

    def open(self) -> None:
        """Make room for its moves' statistics. Most nodes are never passed through, and need none."""
        count = len(self.actions)
        self.children: list[Node | None] = [None] * count
        self.visits, self.total = [0] * count, 1
        self.means = [-self.value if self.player == 1 else self.value] * count  # untried: as good as the position
        self.curiosity = list(self.prior)  # prior / (1 + visits)

    def add_noise(self, share: float, generator: random.Random) -> None:
        """Mix a Dirichlet draw into the prior, so that self-play tries every move now and then."""
        draws = [generator.gammavariate(_NOISE_CONCENTRATION / len(self.prior), 1) for _ in self.prior]
        scale = share / sum(draws)
        self.prior = tuple((1 - share) * p + scale * draw for p, draw in zip(self.prior, draws, strict=True))
        self.curiosity = list(self.prior)

    def most_visited(self) -> int:
        return max(zip(self.visits, self.means, self.actions, strict=True))[2]

    def mean_value(self) -> float:
        return sum(map(math.prod, zip(self.visits, self.means, strict=True))) / (self.total - 1)


def search(
    state: State,
    evaluator: Evaluator,
    simulations: int,
    exploration: float,
    generator: random.Random,
    root_noise: float = 0.0,
) -> Thinking[Node]:
    """The root after that many simulations. Values follow who is to move, so a player may move twice."""
    scale, position_of, lookup = 1 / state.get_game().max_utility(), evaluator.encoder.position, evaluator.lookup
    root, position = Node(state), position_of(state)
    value, prior = lookup(position) or (yield evaluator, position)
    root.expand(position.actions, prior, value)
    root.open()
    if root_noise:
        root.add_noise(root_noise, generator)

    for _ in range(simulations):
        leaf, path = _descend(root, exploration, generator)
        if leaf.player == _TERMINAL:
            leaf.value = leaf.state.player_return(0) * scale
        else:
            position = position_of(leaf.state)
            value, prior = lookup(position) or (yield evaluator, position)
            leaf.expand(position.actions, prior, value)
        _back_up(path, leaf.value)
    return root


def _descend(node: Node, exploration: float, generator: random.Random) -> tuple[Node, list[tuple[Node, int]]]:
    """Down to a new position or the game's end; and the choices that players made on the way."""
    path = []
    while True:
        if not node.total:
            node.open()
        if node.player == _CHANCE:
            index = generator.choices(range(len(node.prior)), node.prior)[0]
        else:
            reach, best, index, candidate = exploration * math.sqrt(node.total), -math.inf, 0, 0
            means = node.means
            for curiosity in node.curiosity:  # spelt out, this takes half the time of `max` over a list
                if (score := means[candidate] + reach * curiosity) > best:
                    best, index = score, candidate
                candidate += 1  # noqa: SIM113
            path.append((node, index))
        child = node.children[index]
        if child is None:
            state = node.state.clone()
            state.apply_action(node.actions[index])
            child = node.children[index] = Node(state)
            if child.player != _CHANCE:
                return child, path
            outcomes, probabilities = zip(*state.chance_outcomes(), strict=True)
            child.expand(outcomes, probabilities, 0.0)
        elif child.player == _TERMINAL:
            return child, path
        node = child


def _back_up(path: list[tuple[Node, int]], value: float) -> None:
    for node, index in path:
        node.total += 1
        node.visits[index] = visits = node.visits[index] + 1
        node.means[index] += ((-value if node.player else value) - node.means[index]) / visits
        node.curiosity[index] = node.prior[index] / (1 + visits)
