"""Games that users write in Python, as subclasses of `pyspiel.Game`."""

import contextlib
import importlib
import random
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from evorun.support.errors import UsageError


def registered_name(module: str, name: str) -> str:
    """Import the module, which registers its games. A class that it has not registered is registered here."""
    import pyspiel

    found = getattr(importlib.import_module(module), name, None)
    if not (isinstance(found, type) and issubclass(found, pyspiel.Game)):
        return name
    kind = found({}).get_type()
    pyspiel.register_game(kind, found)
    return str(kind.short_name)


def is_in_python(game: Any) -> bool:
    return type(game).__module__.partition(".")[0] != "pyspiel"


def rollout_search_move(state: Any, simulations: int, generator: random.Random) -> int:
    """By OpenSpiel's search in Python. Its search in C++ crashes the process when it clones a Python state."""
    from open_spiel.python.algorithms import mcts

    draws = np.random.RandomState(generator.getrandbits(31))
    bot = mcts.MCTSBot(state.get_game(), 2.0, simulations, mcts.RandomRolloutEvaluator(1, draws), random_state=draws)
    return int(bot.step(state))


@contextlib.contextmanager
def blaming_game(name: str) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        reason, place = str(error).partition("\n")[0], traceback.extract_tb(error.__traceback__)[-1]
        in_their_code = not Path(place.filename).is_relative_to(Path(__file__).parent)
        if in_their_code and not isinstance(error, ImportError | SyntaxError):
            reason = f"{type(error).__name__}: {reason} ({Path(place.filename).name}, line {place.lineno})"
        raise UsageError(f"Cannot load {name}: {reason}") from error
