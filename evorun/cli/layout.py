"""Tables that fit the terminal. Lines break only between words, so a path or a label can always be copied."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from evorun.reports.formats import Sheet, printable

_GAP, _LEAST_LABEL = 2, 46


def wrapped(text: str, width: int, indent: str = "") -> list[str]:
    """`indent` goes before each line but the first."""
    lines: list[str] = []
    for word in text.split(" "):
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(indent * bool(lines) + word)
    return lines


def aligned(cells: list[Text], widths: list[int], left: int) -> Text:
    """The first `left` columns are text, and the others numbers."""
    line = Text()
    for index, (cell, width) in enumerate(zip(cells, widths, strict=True)):
        padding = " " * (width - cell.cell_len)
        line += Text.assemble(" " * _GAP * bool(index), *((cell, padding) if index < left else (padding, cell)))
    line.rstrip()
    return line


def print_sheet(to: Console, sheet: Sheet) -> None:
    """Columns that do not fit go into another table below, with the labels again."""
    table = [list(map(printable, row)) for row in (sheet.titles, *sheet.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for line in wrapped(printable(sheet.title), to.width) if sheet.title else ():
        to.print(Text(line, "bold underline"), soft_wrap=True)
    for number, columns in enumerate(_pages(sheet, widths, to.width - min(widths[0], _LEAST_LABEL))):
        to.line(int(number > 0))
        others = [widths[column] for column in columns]
        room = min(widths[0], max(to.width - sum(others) - _GAP * len(others), 1))
        for index, row in enumerate(table):
            first, *below = wrapped(row[0], room, " " * _GAP)
            if cell_len(first) > room:  # its figures go on a line of their own
                to.print(Text(first), soft_wrap=True)
                first = ""
            cells = [Text(first), *(Text(row[column]) for column in columns)]
            to.print(aligned(cells, [room, *others], 1), style="" if index else "bold", soft_wrap=True)
            for line in below:
                to.print(Text(line), soft_wrap=True)


def _pages(sheet: Sheet, widths: list[int], room: int) -> Iterator[list[int]]:
    page, first = list[int](), 1
    for together in sheet.columns[1:]:
        columns, first = [*range(first, first + len(together))], first + len(together)
        if len(page) > 1 and sum(widths[column] + _GAP for column in page + columns) > room:
            yield page
            page = []
        page += columns
    yield page
