"""Loading an OpenSpiel game."""

import copyreg
import random
from typing import Any

from evorun.games.own import blaming_game, is_in_python, registered_name
from evorun.games.positions import Batch, Encoder, Game, State
from evorun.support.errors import UsageError, require_extra, suggestion


def load_game(name: str, parameters: dict[str, Any]) -> Game:
    """`name` is GAME, or MODULE:GAME for one written in Python, and may end in (PARAMETER=VALUE,…)."""
    require_extra("games", "open_spiel")
    with blaming_game(name):
        game = _made(name, parameters)
        _require_trainable(game, name)
        if is_in_python(game):
            _try_out(game)
    return game


def _made(name: str, parameters: dict[str, Any]) -> Game:
    import pyspiel

    head, bracket, inside = name.partition("(")  # a colon after the bracket belongs to a parameter
    module, _, short_name = head.rpartition(":")
    if module:
        short_name = registered_name(module, short_name)
    kinds = {kind.short_name: kind for kind in pyspiel.registered_games()}
    if short_name not in kinds:
        own = f"{module} must register it with pyspiel.register_game." if module else "For your own, write MODULE:NAME."
        raise UsageError(f"OpenSpiel has no game {short_name}. {suggestion(short_name, kinds)} {own}")
    for key in parameters.keys() - (known := kinds[short_name].parameter_specification).keys():
        raise UsageError(f"{short_name} has no parameter env.kwargs.{key}. {suggestion(key, known) if known else ''}")
    given = pyspiel.game_parameters_from_string(short_name + bracket + inside)
    game = pyspiel.load_game(pyspiel.game_parameters_to_string({**given, **parameters}))
    if is_in_python(game):
        # OpenSpiel's own pickle neither imports the module that registers the game, nor calls its __init__.
        game._evorun_recipe = name, parameters
        copyreg.pickle(type(game), _reduced)
    return game


def _reduced(game: Game) -> Any:
    return (_made, game._evorun_recipe) if hasattr(game, "_evorun_recipe") else game.__reduce_ex__(2)


def _require_trainable(game: Game, name: str) -> None:
    """Refuses a game that search and self-play would get wrong, by the property that it lacks."""
    import pyspiel

    kind, types = game.get_type(), pyspiel.GameType
    properties = {
        "exactly two players": game.num_players() == 2,
        "turns (its players move at once)": kind.dynamics == types.Dynamics.SEQUENTIAL,
        "perfect information": kind.information == types.Information.PERFECT_INFORMATION,
        "zero-sum results": kind.utility == types.Utility.ZERO_SUM,
        "known probabilities for chance": kind.chance_mode != types.ChanceMode.SAMPLED_STOCHASTIC,
        "an observation tensor": kind.provides_observation_tensor,
    }
    if lacking := [wanted for wanted, present in properties.items() if not present]:
        raise UsageError(f"{name} cannot be trained: it lacks {' and '.join(lacking)}.")


def _try_out(game: Game) -> None:
    """One random game, so that a mistake in the rules is found before training."""
    state, batch, generator = game.new_initial_state(), Batch(Encoder(game), 1), random.Random(0)
    for _ in range(limit := max(2 * game.max_game_length(), 1000)):
        resolve_chance(state, generator)
        batch.fill([state])
        if state.is_terminal():
            return
        state = state.child(generator.choice(state.legal_actions()))
    raise ValueError(f"a game went on for {limit} moves, though max_game_length is {game.max_game_length()}")


def has_chance(game: Game) -> bool:
    return bool(game.max_chance_outcomes() > 0)


def resolve_chance(state: State, generator: random.Random) -> None:
    while state.is_chance_node():
        outcomes, probabilities = zip(*state.chance_outcomes(), strict=True)
        state.apply_action(generator.choices(outcomes, probabilities)[0])
