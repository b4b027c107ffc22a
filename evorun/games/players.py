"""Those who can take a seat in a match."""

import random
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from evorun.compute.arrays import HOST
from evorun.games.own import is_in_python, rollout_search_move
from evorun.games.positions import Encoder, Game, State
from evorun.games.rules import has_chance
from evorun.games.search import Search, Settings
from evorun.policies.masks import MASK_KEY
from evorun.policies.policy import Policy
from evorun.support.errors import UsageError

if TYPE_CHECKING:
    from evorun.games.evaluator import PolicyValueEvaluator

LOCKSTEP = 16  # games of a match that advance together, and so the size of the network's batches
_MAX_POSITIONS, _MAX_DEPTH = 200_000, 200  # that minimax solves


def legal_moves(game: Game, actions: Sequence[int]) -> dict[str, Any]:
    """As the `info` of a Gymnasium environment."""
    mask = np.zeros(game.num_distinct_actions(), bool)
    mask[list(actions)] = True
    return {MASK_KEY: mask}


class Advice(NamedTuple):
    action: int
    value: float | None = None  # in [−1, 1], for the player to move
    is_certain: bool = False


class Player:
    deterministic = False

    def __init__(self, game: Game) -> None:
        self.game = game

    def move(self, state: State, generator: random.Random) -> int:
        raise NotImplementedError

    def moves(self, states: Sequence[State], generators: Sequence[random.Random]) -> list[int]:
        """In up to `LOCKSTEP` games at once."""
        return list(map(self.move, states, generators))

    def advise(self, state: State, generator: random.Random) -> Advice:
        return Advice(self.move(state, generator))

    def forget(self) -> None:
        """Drop what earlier games left behind, if it could affect later ones."""

    def reset(self) -> None:
        """As for Gymnasium policies, though a game's state holds all that matters."""

    def act(self, state: State) -> int:
        """A legal action for the player to move in an OpenSpiel state."""
        if state.current_player() < 0:
            raise ValueError("no player is to move in this state")
        return self.move(state if str(state.get_game()) == str(self.game) else self._own(state), random.Random(0))

    def _own(self, state: State) -> State:
        """The same position in this player's game, whose parameters can give it another observation."""
        own = self.game.new_initial_state()
        for action in state.history():
            if action in own.legal_actions():
                own.apply_action(action)
        if (own.history(), str(own)) != (state.history(), str(state)):
            raise ValueError(f"this policy plays {self.game}, and the state is from {state.get_game()}")
        return own


class RandomPlayer(Player):
    def move(self, state: State, generator: random.Random) -> int:
        return int(generator.choice(state.legal_actions()))


class RolloutPlayer(Player):
    """OpenSpiel's own search, with one random rollout a simulation and its solver on."""

    def __init__(self, game: Game, simulations: int) -> None:
        super().__init__(game)
        self._simulations = simulations

    def move(self, state: State, generator: random.Random) -> int:
        import pyspiel

        if is_in_python(self.game):
            return rollout_search_move(state, self._simulations, generator)
        rollouts = pyspiel.RandomRolloutEvaluator(1, generator.getrandbits(31))
        options = {"uct_c": 2.0, "max_memory_mb": 1000, "solve": True, "verbose": False}
        bot = pyspiel.MCTSBot(
            self.game, rollouts, max_simulations=self._simulations, seed=generator.getrandbits(31), **options
        )
        return int(bot.step(state))


class MinimaxPlayer(Player):
    """Picks at random among the best moves. Chance is averaged over."""

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._values: dict[tuple[Any, ...], float] = {}
        self._value(game.new_initial_state())

    def move(self, state: State, generator: random.Random) -> int:
        sign = -1 if state.current_player() else 1
        values = {action: sign * self._value(state.child(action)) for action in state.legal_actions()}
        best = max(values.values())
        return int(generator.choice([action for action, value in values.items() if value > best - 1e-9]))

    def _value(self, state: State) -> float:
        """For player 0."""
        if state.is_terminal():
            return float(state.player_return(0))
        key = (str(state), state.move_number(), state.current_player(), *state.legal_actions())
        if key not in self._values:
            if len(self._values) > _MAX_POSITIONS or state.move_number() > _MAX_DEPTH:
                raise UsageError(f"{self.game} is too large for minimax to solve. Use mcts:1000 or the like.")
            if state.is_chance_node():
                value = sum(chance * self._value(state.child(o)) for o, chance in state.chance_outcomes())
            else:
                pick = min if state.current_player() else max
                value = pick(self._value(state.child(action)) for action in state.legal_actions())
            self._values[key] = value
        return self._values[key]


class _NetworkPlayer(Player):
    deterministic = True

    def __init__(self, game: Game, policy: Policy) -> None:
        super().__init__(game)
        self.policy = policy


class ReflexPlayer(_NetworkPlayer):
    """An evolved policy: the legal action with the largest output, without search."""

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.game)

    def __reduce__(self) -> tuple[Any, ...]:
        return ReflexPlayer, (self.game, self.policy)

    def move(self, state: State, generator: random.Random) -> int:
        return int(self.policy.act(self._encoder.inputs(state), legal_moves(self.game, state.legal_actions())))


class SearchPlayer(_NetworkPlayer):
    """A policy-value network with search by PUCT, without noise."""

    def __init__(self, game: Game, policy: Policy, simulations: int, exploration: float, device: str = HOST) -> None:
        super().__init__(game, policy)
        self.simulations, self.exploration, self.device = simulations, exploration, device
        self._of_thread = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return SearchPlayer, (self.game, self.policy, self.simulations, self.exploration, self.device)

    def make_evaluator(self, **options: Any) -> "PolicyValueEvaluator":
        """An evaluator of this player's network, with the options of `PolicyValueEvaluator`."""
        from evorun.compute.devices import use_exact_convolutions
        from evorun.games.evaluator import PolicyValueEvaluator
        from evorun.networks.modules import build_module

        if self.device != HOST:
            use_exact_convolutions()
        network = build_module(self.policy.spec.network, parameters=self.policy.parameters)
        return PolicyValueEvaluator(self.game, network, **{"devices": [self.device], **options})

    @property
    def _search(self) -> Search:
        """Each thread's own, since kernels write to it without the GIL."""
        settings, mine = Settings(self.simulations, self.exploration), self._of_thread
        if getattr(mine, "settings", None) != settings:
            mine.search, mine.settings = Search(self.make_evaluator(batch_size=LOCKSTEP), settings, LOCKSTEP), settings
        search: Search = mine.search
        return search

    def forget(self) -> None:
        """In torch, an answer's rounding can depend on its place in the batch that it was cached from."""
        self._search.evaluator.clear_cache()

    def move(self, state: State, generator: random.Random) -> int:
        return self.moves([state], [generator])[0]

    def moves(self, states: Sequence[State], generators: Sequence[random.Random]) -> list[int]:
        self._search.run(
            states, [generator.getrandbits(64) for generator in generators] if has_chance(self.game) else 0
        )
        return self._search.best_actions(len(states))

    def advise(self, state: State, generator: random.Random) -> Advice:
        return Advice(self.move(state, generator), float(self._search.roots.values[0]), self._search.is_solved(0))


def built_in_player(name: str, game: Game) -> Player:
    if name in ("random", "minimax"):
        return RandomPlayer(game) if name == "random" else MinimaxPlayer(game)
    count = name.removeprefix("mcts:")
    if not (count.isdecimal() and 2 <= int(count) < 2**31):
        raise UsageError(f"The opponent {name} needs a number of simulations, 2 or more, as in mcts:100.")
    return RolloutPlayer(game, int(count))
