"""Straight-line arithmetic recorded from plain Python. Its numbers are data, and only its shape is compiled."""

from typing import Any, NamedTuple

from evorun.compiler.data import Data, Number
from evorun.compiler.lanes import Lanes, Slots, convert

READ, WRITE, NUMBER, ITEM = "read", "write", "number", "item"


class Instructions(tuple[tuple[Any, ...], ...]):
    """Each makes one value, and names earlier ones by their positions:

    (READ, group, slot), (WRITE, value, group, slot), (NUMBER, index), (ITEM, value, index), or (function, *values).
    """


class Program(NamedTuple):
    instructions: Instructions
    numbers: Data[Number]


def run(program: Program, groups: tuple[Slots[Lanes], ...]) -> None:
    """All of its reads come before its writes. Its numbers take the type of the first group."""
    values: list[Any] = []
    for operation, *operands in program.instructions:
        value = None
        if operation == READ:
            value = groups[operands[0]][operands[1]]
        elif operation == WRITE:
            groups[operands[1]][operands[2]] = values[operands[0]]
        elif operation == NUMBER:
            value = convert(groups[0][0], program.numbers[operands[0]].value)
        elif operation == ITEM:
            value = values[operands[0]][operands[1]]
        else:
            value = operation(*(values[operand] for operand in operands))
        values.append(value)
