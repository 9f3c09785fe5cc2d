"""Eight float64 values as one value in a kernel.

Layers are too narrow for LLVM's loop vectoriser, which would run them as scalar remainders.
These explicit vectors become AVX-512, AVX2 or NEON instructions, whichever the machine has.
Nothing here checks bounds: callers pad their arrays.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 8


class Lanes(Protocol):
    def __add__(self, other: "Lanes", /) -> "Lanes": ...
    def __sub__(self, other: "Lanes", /) -> "Lanes": ...
    def __mul__(self, other: "Lanes", /) -> "Lanes": ...
    def __truediv__(self, other: "Lanes", /) -> "Lanes": ...


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_LONGS = ir.VectorType(ir.IntType(64), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_ZEROS = ir.Constant(_DOUBLES, [0.0] * LANES)
_LANE_NUMBERS = ir.Constant(_LONGS, list(range(LANES)))
register_model(_LanesType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _DOUBLES))


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turns `emit(builder, *LLVM values)` into a function that kernels can call."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                context.make_array(type_)(context, builder, value).data
                if isinstance(type_, types.Array)
                else value
                for type_, value in zip(signature.args, arguments, strict=True)
            ]
            return emit(builder, *values)

        def unary(_: Any, a: Any) -> Any:
            return result(a), generate

        def binary(_: Any, a: Any, b: Any) -> Any:
            return result(a, b), generate

        def ternary(_: Any, a: Any, b: Any, c: Any) -> Any:
            return result(a, b, c), generate

        function: Callable[..., Any] = intrinsic(
            (unary, binary, ternary)[emit.__code__.co_argcount - 2]
        )
        return function

    return define


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_INDICES, [0] * LANES))


@_instruction(_LANES)
def splat(builder: Any, value: Any) -> Any:
    return _repeat(builder, value)


@_instruction(types.float64)
def peek(builder: Any, data: Any, index: Any) -> Any:
    """`data[index]`, without the test for a negative index."""
    return builder.load(builder.gep(data, [index]))


@_instruction(_LANES)
def load(builder: Any, data: Any, index: Any) -> Any:
    """Widens float32, where the array holds that."""
    stored = ir.VectorType(data.type.pointee, LANES)
    lanes = builder.load(builder.bitcast(builder.gep(data, [index]), stored.as_pointer()), align=4)
    return lanes if stored == _DOUBLES else builder.fpext(lanes, _DOUBLES)


@_instruction(types.void)
def store(builder: Any, data: Any, index: Any, lanes: Any) -> None:
    """Rounds to float32 where the array holds that."""
    if isinstance(data.type.pointee, ir.FloatType):
        lanes = builder.fptrunc(lanes, ir.VectorType(ir.FloatType(), LANES))
    address = builder.bitcast(builder.gep(data, [index]), lanes.type.as_pointer())
    builder.store(lanes, address, align=4)


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    signature = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(arguments))
    function = builder.module.declare_intrinsic(f"llvm.{name}.v{LANES}f64", fnty=signature)
    return builder.call(function, arguments)


def _function(name: str) -> Callable[..., Any]:
    return _instruction(_LANES)(lambda builder, lanes: _call(builder, name, lanes))


exp, log, nearest_integer = map(_function, ("exp", "log", "rint"))


@_instruction(_LANES)
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c."""
    return _call(builder, "fmuladd", a, b, c)


@_instruction(types.float64)
def total(builder: Any, lanes: Any) -> Any:
    for distance in (4, 2, 1):
        partners = ir.Constant(_INDICES, [lane ^ distance for lane in range(LANES)])
        lanes = builder.fadd(lanes, builder.shuffle_vector(lanes, lanes, partners))
    return builder.extract_element(lanes, ir.IntType(32)(0))


@_instruction(_LANES)
def head(builder: Any, lanes: Any, count: Any) -> Any:
    """The first `count` lanes, then zeros."""
    kept = builder.icmp_signed("<", _LANE_NUMBERS, _repeat(builder, count))
    return builder.select(kept, lanes, _ZEROS)


@_instruction(_LANES)
def only(builder: Any, value: Any, lane: Any) -> Any:
    """`value` in one lane and zeros in the rest."""
    is_lane = builder.icmp_signed("==", _LANE_NUMBERS, _repeat(builder, lane))
    return builder.select(is_lane, _repeat(builder, value), _ZEROS)


@_instruction(_LANES)
def clip(builder: Any, lanes: Any, low: Any, high: Any) -> Any:
    """Keeps NaN."""
    low, high = _repeat(builder, low), _repeat(builder, high)
    lanes = builder.select(builder.fcmp_ordered("<", lanes, low), low, lanes)
    return builder.select(builder.fcmp_ordered(">", lanes, high), high, lanes)


@_instruction(_LANES)
def sign(builder: Any, lanes: Any) -> Any:
    above, below = (
        builder.uitofp(builder.fcmp_ordered(order, lanes, _ZEROS), _DOUBLES) for order in "><"
    )
    return builder.fsub(above, below)


@_instruction(_LANES)
def low_bits_as_exponent(builder: Any, lanes: Any) -> Any:
    shifted = builder.shl(builder.bitcast(lanes, _LONGS), ir.Constant(_LONGS, [52] * LANES))
    return builder.bitcast(shifted, _DOUBLES)


def _define_operator(python_operator: Callable[..., Any], name: str) -> None:
    apply = _instruction(_LANES)(lambda builder, a, b: getattr(builder, name)(a, b))
    overload(python_operator, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
