"""A person against a trained player, in the terminal."""

import random

from evorun.games.players import Player
from evorun.games.positions import State
from evorun.games.rules import resolve_chance


def play(player: Player, seat: int) -> None:
    state, generator = player.game.new_initial_state(), random.Random()
    print(
        f"You are player {seat + 1} of {player.game.get_type().long_name}. Type a move's number or name, or q to quit."
    )
    while not state.is_terminal():
        if state.is_chance_node():
            resolve_chance(state, generator)
        elif state.current_player() == seat:
            action = _ask(state)
            if action is None:
                return
            state.apply_action(action)
        else:
            action = player.move(state, generator)
            print(f"\nevorun plays {action}: {state.action_to_string(action)}")
            state.apply_action(action)
    result = state.player_return(seat)
    print(f"\n{str(state).rstrip()}\n\n{'You win.' if result > 0 else 'You lose.' if result < 0 else 'A draw.'}")


def _ask(state: State) -> int | None:
    names = {action: state.action_to_string(action) for action in state.legal_actions()}
    by_text = {_plain(name): action for action, name in names.items()} | {str(action): action for action in names}
    print(f"\n{str(state).rstrip()}\n\nLegal moves: {'   '.join(f'{a}: {name}' for a, name in names.items())}")
    while True:
        try:
            typed = _plain(input("Your move: "))
        except EOFError:
            return None
        if typed in by_text:
            return by_text[typed]
        if typed in ("q", "quit"):
            return None
        print(f"{typed!r} is not a legal move. Type one of the numbers above.")


def _plain(text: str) -> str:
    return "".join(text.split()).lower()
