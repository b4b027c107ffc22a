"""A person against a trained player, in the terminal."""

import random
import sys
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from evorun.cli.board import SEAT_STYLES, picture
from evorun.cli.console import literal
from evorun.games.players import Advice, Player
from evorun.games.positions import State
from evorun.games.rules import resolve_chance

_BAR = 20
_UNDO, _HINT, _QUIT = ("u", "undo"), ("h", "hint", "?"), ("q", "quit")


class _Position(NamedTuple):
    state: State
    before: State | None  # the last move


class _Table:
    def __init__(self, player: Player, seat: int) -> None:
        self._player, self._seat, self._generator = player, seat, random.Random()
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._now, self._earlier = _Position(player.game.new_initial_state(), None), list[_Position]()

    def play(self) -> None:
        you = Text(f"player {self._seat + 1}", SEAT_STYLES[self._seat])
        self._console.print(Text.assemble("You are ", you, literal(f" of {self._player.game.get_type().long_name}.")))
        self._say("Type a move's number or name, h for a hint, u to undo, or q to quit.")
        while True:
            state = self._now.state
            resolve_chance(state, self._generator)
            if state.is_terminal():
                if not self._end():
                    return
            elif state.current_player() != self._seat:
                action = self._player.move(state, self._generator)
                self._say(f"\nevorun plays {action}: {state.action_to_string(action)}", SEAT_STYLES[1 - self._seat])
                self._move(action)
            elif not self._your_turn():
                return

    def _say(self, message: str, style: str = "") -> None:
        self._console.print(literal(message, style))

    def _show_board(self) -> None:
        self._console.print(Text.assemble("\n", picture(*self._now), "\n"))

    def _move(self, action: int) -> None:
        self._now = _Position(self._now.state.child(action), self._now.state)

    def _your_turn(self) -> bool:
        """Whether the game goes on."""
        state = self._now.state
        names = {action: state.action_to_string(action) for action in state.legal_actions()}
        by_text = {_plain(name).rstrip("*"): action for action, name in names.items()}  # which marks a capture
        by_text |= {_plain(name): action for action, name in names.items()} | {str(action): action for action in names}
        self._show_board()
        advice = self._player.advise(state, self._generator)
        if advice.value is not None:
            self._console.print(self._outlook(advice))
        self._list_moves(names)
        while (typed := _typed("Your move: ")) not in by_text:
            if typed in _QUIT:
                return False
            if typed in _UNDO and self._earlier:
                self._now = self._earlier.pop()
                return True
            if typed in _UNDO:
                self._say("There is no move of yours to undo.")
            elif typed in _HINT:
                self._say(f"evorun would play {advice.action}: {names[advice.action]}", "green")
            else:
                self._say(f"{typed!r} is not a legal move. Type one of the numbers above, or h, u or q.", "yellow")
        self._earlier.append(self._now)
        self._move(by_text[typed])
        return True

    def _list_moves(self, names: dict[int, str]) -> None:
        """In a terminal, lines break between moves."""
        lines = ["Legal moves:"]
        for index, entry in enumerate(f"{action}: {name}" for action, name in names.items()):
            if self._console.is_terminal and len(lines[-1]) + len(entry) + 3 > self._console.width:
                lines.append(f"  {entry}")
            else:
                lines[-1] += ("   " if index else " ") + entry
        self._say("\n".join(lines))

    def _outlook(self, advice: Advice) -> Text:
        assert advice.value is not None
        share = (1 + advice.value) / 2
        if advice.is_certain:
            words = "you can force a win" if share > 0.5 else "it can force a win" if share < 0.5 else "best play draws"
        else:
            words = "you are ahead" if share > 0.6 else "it is ahead" if share < 0.4 else "the game is even"
        yours = ("█" * round(_BAR * share), SEAT_STYLES[self._seat])
        its = ("░" * (_BAR - round(_BAR * share)), SEAT_STYLES[1 - self._seat])
        return Text.assemble(f"You {share:4.0%} ", yours, its, f"  evorun thinks {words}")

    def _end(self) -> bool:
        """Whether the last move is taken back."""
        result = self._now.state.player_return(self._seat)
        self._show_board()
        self._say("You win." if result > 0 else "You lose." if result < 0 else "A draw.", "bold")
        if self._earlier and sys.stdin.isatty() and _typed("Type u to undo, or Enter to leave: ") in _UNDO:
            self._now = self._earlier.pop()
            return True
        return False


def play(player: Player, seat: int) -> None:
    _Table(player, seat).play()


def _typed(prompt: str) -> str:
    try:
        return _plain(input(prompt))
    except EOFError:
        return "quit"


def _plain(text: str) -> str:
    return "".join(text.split()).lower()
