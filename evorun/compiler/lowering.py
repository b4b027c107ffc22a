"""Teaches Numba the lane language of `lanes`, by lowering lanes to LLVM vectors."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import lower_constant
from numba.core.typeconv import Conversion
from numba.core.typing import signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model, typeof_impl

from evorun.compiler import lanes, ptx
from evorun.compiler.target import WARP

INDEX = ir.IntType(32)


class LanesType(types.Type):
    on_gpu = False  # a process compiles for one target

    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        self.is_spread = self.on_gpu and width > 1  # over a warp's threads, each of which holds one lane
        if self.is_spread and width != WARP:
            raise TypingError(f"a GPU has 1 lane or {WARP}")
        super().__init__(f"{element}x{width}")

    def can_convert_from(self, _context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number | types.Boolean) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, 1 if kind.is_spread else kind.width))


_typeof_scalar = typeof_impl.dispatch(np.generic)


@typeof_impl.register(np.generic)
def _typeof_zero(value: Any, context: Any) -> Any:
    kind = _typeof_scalar(value, context)
    return LanesType(kind, value.width) if isinstance(value, lanes.Zero) else kind


@lower_constant(LanesType)
def _zero(context: Any, _builder: Any, kind: LanesType, _value: Any) -> Any:
    return ir.Constant(context.get_value_type(kind), None)


@lower_cast(types.Boolean, LanesType)
@lower_cast(types.BooleanLiteral, LanesType)
@lower_cast(types.Number, LanesType)
@lower_cast(types.IntegerLiteral, LanesType)
def _broadcast(context: Any, builder: Any, source: Any, kind: LanesType, value: Any) -> Any:
    empty = ir.Constant(context.get_value_type(kind), None)
    first = builder.insert_element(empty, context.cast(builder, value, source, kind.element), INDEX(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(INDEX, empty.type.count), None))


def _cast_record(context: Any, builder: Any, source: Any, kind: Any, record: Any) -> Any:
    """Field by field, so that a named tuple with plain numbers in it can be stored among ones of lanes."""
    fields = zip(cgutils.unpack_tuple(builder, record), source, kind, strict=True)
    return context.make_tuple(builder, kind, [context.cast(builder, *field) for field in fields])


for _kinds in itertools.product((types.NamedTuple, types.NamedUniTuple), repeat=2):
    lower_cast(*_kinds)(_cast_record)


class Emitter:
    """What the lowering of one call needs: the builder, and the call's result and argument types."""

    def __init__(self, context: Any, builder: Any, call: Any) -> None:
        self.context, self.builder, self.kinds, self.result = context, builder, call.args, call.return_type

    def intrinsic(self, name: str, *operands: Any) -> Any:
        vector = operands[0].type
        function_type = ir.FunctionType(vector, [vector] * len(operands))
        full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(self.builder.module, function_type, full_name)
        return self.builder.call(function, operands)

    def address(self, array: Any, offset: Any, kind: LanesType) -> Any:
        vector = self.context.get_value_type(kind)
        if kind.is_spread:
            array = self.builder.gep(array, [ptx.own_lane(self.builder)])
        return self.builder.bitcast(self.builder.gep(array, [offset]), vector.as_pointer())


Typer = Callable[..., tuple[Any, ...] | None]


def primitive(function: Any, typer: Typer, *accepts: tuple[Any, ...]) -> Callable[[Any], Any]:
    """Register a lowering. `typer` maps argument types to (result, *arguments after conversion)."""

    class Template(AbstractTemplate):
        prefer_literal = True

        def generic(self, arguments: Any, _keywords: Any) -> Any:
            kinds = typer(*arguments)
            return signature(*kinds) if kinds else None

    def register(emit: Any) -> Any:
        infer_global(function)(Template)
        for pattern in accepts or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *pattern)(
                lambda context, builder, call, values: emit(Emitter(context, builder, call), *values)
            )
        return emit

    return register


def _common(*kinds: Any) -> Any:
    """The one lanes type among the arguments, to which plain numbers are converted."""
    found = {kind for kind in kinds if isinstance(kind, LanesType)}
    return found.pop() if len(found) == 1 else None


def _elementwise(*elements: type) -> Typer:
    """For lanes of those kinds. Only lanes of floats take a plain float, which others would silently cut."""

    def typer(*kinds: Any) -> tuple[Any, ...] | None:
        kind = _common(*kinds)
        if not (kind and isinstance(kind.element, elements)):
            return None
        fits = isinstance(kind.element, types.Float) or not any(isinstance(other, types.Float) for other in kinds)
        return (kind,) * (len(kinds) + 1) if fits else None

    return typer


_on_floats, _on_numbers = _elementwise(types.Float), _elementwise(types.Number)
_on_words, _on_bits = _elementwise(types.Integer), _elementwise(types.Integer, types.Boolean)


def _comparison(*kinds: Any) -> tuple[Any, ...] | None:
    typed = _on_floats(*kinds)
    return typed and (LanesType(types.boolean, typed[0].width), *typed[1:])


def _is_product(value: Any) -> bool:
    return getattr(value, "opname", None) == "fmul"


def _add(emit: Emitter, left: Any, right: Any, subtract: bool = False) -> Any:
    """Fuse a product into the sum that it is written in.

    Left to LLVM, fusion could differ between copies of a loop's body, and an episode's bits would
    then depend on its neighbours.
    """
    signed = emit.builder.fneg if subtract else lambda value: value
    if _is_product(right):
        return emit.intrinsic("fmuladd", signed(right.operands[0]), right.operands[1], left)
    if _is_product(left):
        return emit.intrinsic("fmuladd", *left.operands, signed(right))
    return emit.builder.fadd(left, signed(right), flags=("nsz",))


def _binary(name: str, typer: Typer, instruction: str, on_floats: Any = None) -> None:
    def lower(emit: Emitter, left: Any, right: Any) -> Any:
        if on_floats and isinstance(emit.result.element, types.Float):
            return on_floats(emit, left, right)
        return getattr(emit.builder, instruction)(left, right)

    for function in (getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")):
        primitive(function, typer, (LanesType, LanesType))(lower)


_binary("add", _on_numbers, "add", _add)
_binary("sub", _on_numbers, "sub", lambda emit, left, right: _add(emit, left, right, subtract=True))
_binary("mul", _on_numbers, "mul", lambda emit, left, right: emit.builder.fmul(left, right))
_binary("truediv", _on_floats, "fdiv")
_binary("and", _on_bits, "and_")
_binary("or", _on_bits, "or_")
_binary("xor", _on_bits, "xor")
_binary("lshift", _on_words, "shl")
_binary("rshift", _on_words, "lshr")
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    primitive(getattr(operator, _name), _comparison, (LanesType, LanesType))(
        lambda emit, left, right, symbol=_symbol: emit.builder.fcmp_ordered(symbol, left, right)
    )
primitive(operator.ne, _comparison, (LanesType, LanesType))(lambda emit, *two: emit.builder.fcmp_unordered("!=", *two))
primitive(operator.neg, _on_floats, (LanesType,))(lambda emit, values: emit.builder.fneg(values))
primitive(abs, _on_floats, (LanesType,))(lambda emit, values: emit.intrinsic("fabs", values))
primitive(lanes.sqrt, _on_floats)(lambda emit, values: emit.intrinsic("sqrt", values))
primitive(lanes.nearest_integer, _on_floats)(lambda emit, values: emit.intrinsic("rint", values))
primitive(lanes.floor, _on_floats)(lambda emit, values: emit.intrinsic("floor", values))
primitive(lanes.negate, _elementwise(types.Boolean))(lambda emit, mask: emit.builder.not_(mask))


def _whole_power(base: Any, exponent: Any) -> tuple[Any, ...] | None:
    return (base, base, exponent) if _on_floats(base) and isinstance(exponent, types.IntegerLiteral) else None


@primitive(operator.pow, _whole_power, (LanesType, types.IntegerLiteral))
@primitive(operator.ipow, _whole_power, (LanesType, types.IntegerLiteral))
def _power(emit: Emitter, base: Any, _exponent: Any) -> Any:
    exponent, one = emit.kinds[1].literal_value, ir.Constant(base.type, 1.0)
    product = functools.reduce(emit.builder.fmul, [base] * abs(exponent), one)
    return emit.builder.fdiv(one, product) if exponent < 0 else product


def _selection(mask: Any, *choices: Any) -> tuple[Any, ...] | None:
    kind = _common(*choices)
    return (kind, mask, kind, kind) if kind else None


primitive(lanes.where, _selection)(lambda emit, *values: emit.builder.select(*values))


@primitive(lanes.any_lane, lambda mask: None if mask.is_spread else (types.boolean, mask))
def _any_lane(emit: Emitter, mask: Any) -> Any:
    bits = ir.IntType(mask.type.count)
    return emit.builder.icmp_unsigned("!=", emit.builder.bitcast(mask, bits), bits(0))


@primitive(lanes.lane_bits, lambda mask: None if mask.is_spread else (types.int64, mask))
def _lane_bits(emit: Emitter, mask: Any) -> Any:
    return emit.builder.zext(emit.builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))


@primitive(lanes.lowest_bit, lambda _: (types.int64, types.int64))
def _lowest_bit(emit: Emitter, bits: Any) -> Any:
    return emit.builder.cttz(bits, ir.IntType(1)(1))


@primitive(lanes.lane_value, lambda kind, _: _common(kind) and (kind.element, kind, types.intp))
def _lane_value(emit: Emitter, values: Any, lane: Any) -> Any:
    if emit.kinds[0].is_spread:
        own_value = emit.builder.extract_element(values, INDEX(0))
        return ptx.value_in_lane(emit.builder, own_value, emit.builder.trunc(lane, INDEX))
    return emit.builder.extract_element(values, lane)


@primitive(lanes.lane_numbers, lambda like: None if like.is_spread else _on_numbers(like))
def _lane_numbers(_emit: Emitter, like: Any) -> Any:
    return ir.Constant(like.type, list(range(like.type.count)))


@primitive(lanes.lane_sum, lambda kind: _common(kind) and (kind.element, kind))
def _lane_sum(emit: Emitter, values: Any) -> Any:
    """Neighbours first, and then neighbouring sums."""
    builder = emit.builder
    terms = [builder.extract_element(values, INDEX(lane)) for lane in range(values.type.count)]
    for level in range((WARP - 1).bit_length() * emit.kinds[0].is_spread):
        neighbour = builder.xor(ptx.own_lane(builder), INDEX(1 << level))
        terms = [builder.fadd(terms[0], ptx.value_in_lane(builder, terms[0], neighbour))]
    while len(terms) > 1:
        terms = [*terms[2:], builder.fadd(*terms[:2])]
    return terms[0]


@primitive(lanes.load, lambda like, array, _: (like, like, array, types.intp))
def _load(emit: Emitter, _like: Any, array: Any, offset: Any) -> Any:
    return emit.builder.load(emit.address(array, offset, emit.result), align=4)


@primitive(lanes.store, lambda array, _, kind: (types.none, array, types.intp, kind))
def _store(emit: Emitter, array: Any, offset: Any, values: Any) -> None:
    emit.builder.store(values, emit.address(array, offset, emit.kinds[2]), align=4)


@primitive(lanes.from_offset, lambda array, _: (array, array, types.intp))
def _from_offset(emit: Emitter, array: Any, offset: Any) -> Any:
    return emit.builder.gep(array, [offset])


@primitive(lanes.convert, lambda like, kind: (like, like, _common(kind) or like))
def _convert(emit: Emitter, like: Any, values: Any) -> Any:
    source, target = emit.kinds[1].element, emit.result.element
    if source == target:
        return values
    if isinstance(source, types.Integer | types.Boolean):
        return emit.builder.uitofp(values, like.type)
    resize = emit.builder.fpext if target.bitwidth > source.bitwidth else emit.builder.fptrunc
    return resize(values, like.type)


def _integers(like: Any, bits: int = 32) -> Any:
    return ir.VectorType(ir.IntType(bits), like.type.count)


@primitive(lanes.as_words, lambda kind: _on_floats(kind) and (LanesType(types.uint32, kind.width), kind))
def _as_words(emit: Emitter, values: Any) -> Any:
    return emit.builder.fptosi(values, _integers(values))


@primitive(lanes.exponent_of, _on_floats)
def _exponent_of(emit: Emitter, values: Any) -> Any:
    """Subtracting the bits of √½ leaves it in the exponent's field."""
    builder, form = emit.builder, np.finfo(emit.result.element.name)
    bits, root_half = _integers(values, form.bits), form.dtype.type(0.5**0.5).view(f"int{form.bits}")
    exponent = builder.ashr(builder.sub(builder.bitcast(values, bits), bits(int(root_half))), bits(form.nmant))
    return builder.sitofp(builder.trunc(exponent, _integers(values)), values.type)


@primitive(lanes.power_of_two, _on_floats)
def _power_of_two(emit: Emitter, exponent: Any) -> Any:
    """Adding 2^(the mantissa's bits) leaves a whole number in the lowest bits, and NaN needs no care."""
    builder, form = emit.builder, np.finfo(emit.result.element.name)
    bits, offset = _integers(exponent, form.bits), exponent.type(2.0**form.nmant + form.maxexp - 1)
    biased = builder.bitcast(builder.fadd(exponent, offset), bits)
    return builder.bitcast(builder.shl(biased, bits(form.nmant)), exponent.type)


@primitive(lanes.is_double, lambda kind: (types.boolean, kind))
def _is_double(emit: Emitter, _values: Any) -> Any:
    return ir.IntType(1)(int(emit.kinds[0].element == types.float64))


@primitive(lanes.rolled, lambda _: (types.int64, types.int64))
def _rolled(emit: Emitter, count: Any) -> Any:
    narrow = emit.builder.trunc(count, INDEX)  # on a GPU, "r" is a register of 32 bits
    hidden = emit.builder.asm(ir.FunctionType(INDEX, [INDEX]), "", "=r,0", [narrow], side_effect=False)
    return emit.builder.sext(hidden, count.type)


@primitive(lanes.peek, lambda counter: (types.int64, counter))
def _peek(emit: Emitter, counter: Any) -> Any:
    return emit.builder.load_atomic(counter, "acquire", 8)


@primitive(lanes.take_ticket, lambda counter: (types.int64, counter))
def _take_ticket(emit: Emitter, counter: Any) -> Any:
    return emit.builder.atomic_rmw("add", counter, ir.IntType(64)(1), "acq_rel")
