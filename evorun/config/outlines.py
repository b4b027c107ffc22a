"""What a configuration is checked against in a class. For ours that is read from the source, since torch takes a
second to import."""

import ast
import functools
import inspect
import typing
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from evorun.config import options

_PACKAGE = Path(__file__).parents[1]
_NAMES = {**vars(typing), **vars(options), "Field": Field}
SUPPLIED_BY_THE_RUN = {"model", "optimizer", "params", "seed", "run", "input_shape", "outputs"}


class Outline(NamedTuple):
    signature: inspect.Signature
    uses_optimizer: bool
    ignores: tuple[str, ...]


def outline_of(kind: type) -> Outline:
    signature = inspect.signature(kind, eval_str=True)
    return Outline(signature, getattr(kind, "uses_optimizer", False), getattr(kind, "ignores", ()))


@functools.cache
def outline_from_source(target: str) -> Outline | None:
    """None unless it is a class of ours with a constructor of its own."""
    definition = _definition(*target.rsplit(".", 1)) if target.startswith("evorun.") else None
    if not definition:
        return None
    kept: list[ast.stmt] = []
    for statement in definition.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)]) if name in Outline._fields:
                kept.append(statement)
            case ast.FunctionDef(name="__init__"):
                statement.body, statement.decorator_list = [ast.Pass()], []
                for argument in statement.args.args:
                    argument.annotation = None if argument.arg in SUPPLIED_BY_THE_RUN else argument.annotation
                kept.append(statement)
    members: dict[str, Any] = {}
    try:
        exec(ast.unparse(ast.Module(kept, [])), dict(_NAMES), members)
    except NameError:  # it needs more of its module
        return None
    return outline_of(type(definition.name, (), members)) if "__init__" in members else None


def _definition(module: str, name: str) -> ast.ClassDef | None:
    place = _PACKAGE.joinpath(*module.split(".")[1:])
    file = place / "__init__.py" if place.is_dir() else place.with_name(f"{place.name}.py")
    for statement in ast.parse(file.read_bytes()).body if file.is_file() else ():
        if isinstance(statement, ast.ClassDef) and statement.name == name:
            return statement
        if isinstance(statement, ast.ImportFrom) and any(alias.name == name for alias in statement.names):
            return _definition(statement.module, name) if statement.module and "evorun." in statement.module else None
    return None
