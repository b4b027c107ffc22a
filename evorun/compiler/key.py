"""A kernel's key in the cache: a hash of the code and the constants that it reaches, and of what compiles it."""

import dis
import enum
import functools
import hashlib
import sys
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from evorun.compiler.data import Data
from evorun.compiler.target import Target, argument_types, processor

_TOOLCHAIN = (
    "compiling.py",
    "front_end.py",
    "linking.py",
    "lowering.py",
    "program_lowering.py",
    "ptx.py",
    "storage.py",
    "target.py",
)
_IDLE = {dis.opmap["CACHE"], dis.opmap["NOP"]}  # a docstring leaves a NOP
_LITERALS = {type(None), type(...), bool, int, float, complex, str, bytes}
# How many low bits of an instruction's argument are flags, before the index of its name.
_NAME_SHIFTS = {"LOAD_GLOBAL": 1, "LOAD_ATTR": int(sys.version_info >= (3, 12)), "LOAD_SUPER_ATTR": 2}
_WITH_A_NAME, _WITH_A_CONSTANT = ({dis.opname[opcode] for opcode in kind} for kind in (dis.hasname, dis.hasconst))


def key_and_data(kernel: Callable[..., None], target: Target) -> tuple[str, dict[str, bytes]]:
    """The key is the same in every process, wherever the source lies and whatever its comments say.

    The data is what it leaves out, by symbol.
    """
    contents = _Contents()
    key = _digest((_toolchain(target), contents.value(argument_types(kernel)), contents.function(kernel)))
    return key, {symbol: data.packed() for symbol, data in contents.data.items()}


def kernel_key(kernel: Callable[..., None], target: Target) -> str:
    return key_and_data(kernel, target)[0]


def function_key(function: Callable[..., None], argument_types: Any) -> str:
    """Of a function that is compiled apart."""
    return _digest((_toolchain("host"), argument_types, _Contents().function(function)))


def _digest(description: Any) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()[:32]


@functools.cache
def _toolchain(target: Target) -> str:
    sources = [Path(__file__).with_name(name).read_bytes() for name in _TOOLCHAIN]
    code = [_Contents().code(compile(source, "", "exec", optimize=2), {}, {}) for source in sources]
    versions = (sys.implementation.cache_tag, version("numba"), llvmlite.__version__)
    return _digest((code, versions, (llvm.get_process_triple(), processor()) if target == "host" else target))


class _Contents:
    """Describes values by what is in them. A pickle would name functions, and can differ between equal values."""

    def __init__(self) -> None:
        self._functions: dict[Any, int] = {}
        self.data: dict[str, Data[Any]] = {}

    def value(self, value: Any) -> Any:
        kind = type(value)
        if kind in _LITERALS:
            return value
        if isinstance(value, FunctionType):
            # The lowering knows a primitive by its identity, and some have the same body.
            return None if hasattr(value, "inlined_in_kernels") else _name(value), self.function(value)
        if isinstance(value, enum.EnumType):
            return repr(value.__members__)
        if isinstance(value, type):
            return _name(value), getattr(value, "_fields", None), self.value(getattr(value, "_field_defaults", None))
        if isinstance(value, Data):
            self.data[value.symbol] = value
            return value.symbol, value.room, self.value(value.blank)
        if isinstance(value, tuple | list):
            fields = getattr(value, "_fields", None)
            return kind.__name__, fields, list(map(self.value, value)), self.value(getattr(value, "blank", None))
        if isinstance(value, set | frozenset):
            return kind.__name__, sorted(repr(self.value(item)) for item in value)
        if isinstance(value, dict):
            return "dict", [(self.value(key), self.value(item)) for key, item in value.items()]
        if hasattr(value, "py_func"):  # under Numba's own decorator
            return self.value((value.py_func, value.targetoptions))
        if callable(value):  # from a library, such as `math.log`
            return _name(kind), getattr(value, "__module__", None), value.__name__
        if isinstance(value, np.ndarray | np.generic):  # a `Zero` is one, with a width
            return str(value.dtype), value.shape, value.tobytes(), getattr(value, "width", None)
        if isinstance(value, enum.Enum | range | slice | np.dtype):
            return repr(value)
        raise TypeError(f"a kernel cannot hold a {kind.__name__}")

    def function(self, function: Any) -> Any:
        if function in self._functions:
            return self._functions[function]
        self._functions[function] = len(self._functions)
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        code = self.code(function.__code__, function.__globals__, {name: cell.cell_contents for name, cell in cells})
        return code, self.value((function.__defaults__, function.__kwdefaults__))

    def code(self, code: CodeType, globals_: dict[str, Any], closure: dict[str, Any]) -> str:
        """Its instructions and all that they read. Line numbers and docstrings are in neither."""
        closure = {name: closure[name] for name in code.co_freevars if name in closure}
        scopes = {"LOAD_GLOBAL": globals_, "LOAD_DEREF": closure}
        instructions, described = _instructions(code), []
        for operation, operand in instructions:
            described.append(operation)
            if operation in _WITH_A_CONSTANT:
                inner = isinstance(operand, CodeType)
                operand = self.code(operand, globals_, closure) if inner else self.value(operand)
            elif operation in scopes and operand in scopes[operation]:
                operand = self.value(_past_modules(scopes[operation][operand], instructions))
            described.append(operand)
        parameters = (code.co_argcount, code.co_kwonlyargcount, code.co_varnames)
        return _digest((parameters, code.co_exceptiontable, described))


def _name(named: Any) -> str:
    return f"{named.__module__}.{named.__qualname__}"


def _past_modules(value: Any, following: Iterator[tuple[str, Any]]) -> Any:
    """Of a module, only the attribute that is read counts."""
    while isinstance(value, ModuleType):
        operation, name = next(following)
        if operation not in ("LOAD_ATTR", "LOAD_METHOD"):
            break
        value = getattr(value, name)
    return value


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Each operation, and its constant, name or number. `dis.get_instructions` would take several times as long."""
    cells = [name for name in code.co_cellvars if name not in code.co_varnames]
    variables, carried = (*code.co_varnames, *cells, *code.co_freevars), 0
    for opcode, byte in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        if opcode in _IDLE:
            continue
        operation, number, carried = dis.opname[opcode], carried | byte, 0
        if opcode == dis.EXTENDED_ARG:
            carried = number << 8
        elif operation in _WITH_A_CONSTANT:
            yield operation, code.co_consts[number]
        elif operation in _WITH_A_NAME:
            yield operation, code.co_names[number >> _NAME_SHIFTS.get(operation, 0)]
        else:
            yield operation, variables[number] if operation == "LOAD_DEREF" else number
