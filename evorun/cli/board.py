"""A game's own picture of a state, in colour, with the last move and the open cells marked."""

import re
import string

from rich.text import Text

from evorun.cli.console import literal
from evorun.games.positions import State

SEAT_STYLES = ("bold red", "bold cyan")
_WITH_CROSSES = "amazons backgammon connect_four go hex lines_of_action mnk othello tic_tac_toe ultimate_tic_tac_toe"
_CHESSES = ("chess", "antichess")
_PIECES = {
    **dict.fromkeys(_WITH_CROSSES.split(), ("xX", "oO")),
    **dict.fromkeys(_CHESSES, ("pnbrqk", "PNBRQK")),
    **dict.fromkeys(("breakthrough", "gomoku"), ("b", "w")),
    **dict.fromkeys(("havannah", "pentago", "y"), ("O", "@")),
    "checkers": ("o8", "+*"),
    "clobber": ("o", "x"),
}
Cell = tuple[int, int]  # a line and a column of the picture


def picture(state: State, before: State | None) -> Text:
    """`before` is the state from which the last move was made."""
    if _name(state) not in _PIECES:
        return _with_changes_marked(state, before)
    lines, pieces, open_cells = _lines(state), _pieces(state), _open_cells(state)
    moved = _arrivals(_pieces(before), pieces) if before else set()
    rows = [row for row, _ in (*pieces, *open_cells)] or [0]
    is_dense = not any(" " in line for line in lines[min(rows) : max(rows) + 1])
    shown = Text()
    for row, line in enumerate(lines):
        for column, character in enumerate(line):
            if (cell := (row, column)) in pieces:
                shown.append(character, SEAT_STYLES[pieces[cell]] + " reverse" * (cell in moved))
            else:
                shown.append(open_cells.get(cell, character), "green" if cell in open_cells else "")
            shown.append(" " * (is_dense and " " not in line.strip() and column + 1 < len(line)))
        shown.append("\n" * (row + 1 < len(lines)))
    return shown


def _with_changes_marked(state: State, before: State | None) -> Text:
    """For a game whose pieces are not known."""
    lines, earlier = _lines(state), _lines(before or state)
    shown = [Text(line) for line in lines]
    for text, line, old in zip(shown, lines, earlier, strict=False):
        for column, (now, then) in enumerate(zip(line, old, strict=True) if len(line) == len(old) else ()):
            if now != then:
                text.stylize("bold yellow", column, column + 1)
    return Text("\n").join(shown)


def _name(state: State) -> str:
    return str(state.get_game().get_type().short_name)


def _lines(state: State) -> list[str]:
    text = literal(Text.from_ansi(str(state).rstrip()).plain).plain  # some games bring colours of their own
    if _name(state) not in _CHESSES:
        return text.splitlines()
    ranks = re.sub("[1-8]", lambda gap: "." * int(gap[0]), text.split()[0]).split("/")  # it is in FEN
    return [*(f"{8 - row}{rank}" for row, rank in enumerate(ranks)), " abcdefgh"]


def _pieces(state: State) -> dict[Cell, int]:
    """Whose piece is where. A line with other letters is words or labels, and a line's first digit is its label."""
    first, second = _PIECES[_name(state)]
    others = set(string.ascii_letters) - set(first + second)
    return {
        (row, column): int(character in second)
        for row, line in enumerate(_lines(state))
        if len(others.intersection(line)) < 3
        for column, character in enumerate(line)
        if character in first + second and (column or not character.isdigit())
    }


def _arrivals(before: dict[Cell, int], after: dict[Cell, int]) -> set[Cell]:
    """Cells that were empty; or else those that were captured."""
    return (after.keys() - before.keys()) or {cell for cell, _ in after.items() - before.items()}


def _open_cells(state: State) -> dict[Cell, str]:
    """Where each move would add a piece: its number if that is one digit. Empty if any move does something else."""
    pieces, found = _pieces(state), {}
    actions = state.legal_actions() if state.current_player() >= 0 else []
    for action in actions:
        after = _pieces(state.child(action))
        if len(after) != len(pieces) + 1 or len(added := after.keys() - pieces.keys()) != 1:
            return {}
        found[added.pop()] = str(action) if state.get_game().num_distinct_actions() <= 10 else "*"
    return found if len(found) == len(actions) else {}
