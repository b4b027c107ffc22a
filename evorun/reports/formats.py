"""Tables for other programs. Whatever a user has written stays text in each."""

import csv
import io
import re
import unicodedata
from typing import Any, NamedTuple

_TEX = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*`'"},  # which would join a command before them, or a ligature
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "−": "$-$",
    "∞": r"$\infty$",
    "≈": r"$\approx$",
    "≠": r"$\neq$",
    **{
        letter: f"$\\{unicodedata.name(letter).split()[-1].replace('LAMDA', 'LAMBDA').lower()}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
    **{
        letter: f"$\\{name}$"
        for letter, name in zip("ΓΔΘΛΣΦΩ", ["Gamma", "Delta", "Theta", "Lambda", "Sigma", "Phi", "Omega"], strict=True)
    },
}


class Sheet(NamedTuple):
    """The first column names each row. The others hold figures, already rounded."""

    title: str
    columns: list[list[str]]  # their titles, in runs that belong together
    rows: list[list[str]]

    @property
    def titles(self) -> list[str]:
        return [title for together in self.columns for title in together]


def printable(text: str) -> str:
    """Control characters have no glyph, would end a row, and are mostly forbidden in XML."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs", "Cn", "Zl", "Zp") else c for c in text)


def to_csv(records: list[dict[str, Any]]) -> str:
    """Numbers are whole. Text that a spreadsheet would take for a formula gets an apostrophe."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):  # also after a semicolon, at which some spreadsheets split
            return re.sub(r"(^|;)(?=[\s\"]*[-+=@])", r"\1'", printable(value))
        return None if isinstance(value, float) and value != value else value

    writer = csv.DictWriter(
        out := io.StringIO(), [*{key: None for record in records for key in record}], lineterminator="\n"
    )
    writer.writerow({key: cell(key) for key in writer.fieldnames})
    writer.writerows({key: cell(value) for key, value in record.items()} for record in records)
    return out.getvalue()


def to_markdown(sheets: list[Sheet]) -> str:
    def text(cell: str) -> str:
        # An underscore inside a word marks nothing.
        return re.sub(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(cell).strip())

    def table(sheet: Sheet) -> str:
        rule = [":--", *["--:"] * (len(sheet.titles) - 1)]
        rows = [map(text, sheet.titles), rule, *(map(text, row) for row in sheet.rows)]
        return f"**{text(sheet.title)}**\n\n" * bool(sheet.title) + "".join(f"| {' | '.join(row)} |\n" for row in rows)

    return "\n".join(map(table, sheets))


def to_latex(sheets: list[Sheet]) -> str:
    """One `tabular` for the booktabs package, with a heading for each sheet."""

    def text(cell: str) -> str:
        return re.sub("-(?=-)", "-{}", "".join(_TEX.get(sign, sign) for sign in printable(cell)))

    def line(label: str, *figures: str) -> str:
        signed = (re.sub(r"(^| )-(?=\d)", r"\1−", figure) for figure in figures)
        return " & ".join(map(text, [label, *signed])) + r" \\"

    count = len(sheets[0].titles)
    lines = [rf"\begin{{tabular}}{{l{'r' * (count - 1)}}}", r"\toprule", line(*sheets[0].titles)]
    for sheet in sheets:
        heading = [rf"\multicolumn{{{count}}}{{l}}{{\textbf{{{text(sheet.title)}}}}} \\"] * bool(sheet.title)
        lines += [r"\midrule", *heading, *(line(*row) for row in sheet.rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
