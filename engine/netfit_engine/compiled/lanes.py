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
from numba.core import cgutils, typing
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


LANES_TYPE = _LanesType()
DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_LONGS = ir.VectorType(ir.IntType(64), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_ZEROS = ir.Constant(DOUBLES, [0.0] * LANES)
_LANE_NUMBERS = ir.Constant(_LONGS, list(range(LANES)))
register_model(_LanesType)(lambda manager, type_: models.PrimitiveModel(manager, type_, DOUBLES))


def instruction(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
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
            return typing.signature(result, a), generate

        def binary(_: Any, a: Any, b: Any) -> Any:
            return typing.signature(result, a, b), generate

        def ternary(_: Any, a: Any, b: Any, c: Any) -> Any:
            return typing.signature(result, a, b, c), generate

        def quaternary(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
            return typing.signature(result, a, b, c, d), generate

        function: Callable[..., Any] = intrinsic(
            (unary, binary, ternary, quaternary)[emit.__code__.co_argcount - 2]
        )
        return function

    return define


def repeat(builder: Any, value: Any, count: int = LANES) -> Any:
    if value.type == DOUBLES:
        return value
    empty = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), count)(None))


@instruction(LANES_TYPE)
def splat(builder: Any, value: Any) -> Any:
    return repeat(builder, value)


@instruction(types.float64)
def peek(builder: Any, data: Any, index: Any) -> Any:
    """`data[index]`, without the test for a negative index."""
    return builder.load(builder.gep(data, [index]))


def _load(builder: Any, data: Any, index: Any) -> Any:
    """Widens float32, where the array holds that."""
    stored = ir.VectorType(data.type.pointee, LANES)
    lanes = builder.load(builder.bitcast(builder.gep(data, [index]), stored.as_pointer()), align=4)
    return lanes if stored == DOUBLES else builder.fpext(lanes, DOUBLES)


def _store(builder: Any, data: Any, index: Any, lanes: Any) -> None:
    """Rounds to float32 where the array holds that."""
    if isinstance(data.type.pointee, ir.FloatType):
        lanes = builder.fptrunc(lanes, ir.VectorType(ir.FloatType(), LANES))
    address = builder.bitcast(builder.gep(data, [index]), lanes.type.as_pointer())
    builder.store(lanes, address, align=4)


load, store = instruction(LANES_TYPE)(_load), instruction(types.void)(_store)


@instruction(types.void)
def prefetch(builder: Any, data: Any, index: Any) -> None:
    """Brings `data[index]` into the cache. An index past the end does no harm."""
    address = builder.bitcast(builder.gep(data, [index]), ir.IntType(8).as_pointer())
    reading, near, of_data = (ir.IntType(32)(flag) for flag in (0, 3, 1))
    signature = ir.FunctionType(ir.VoidType(), [address.type, *[reading.type] * 3])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature)
    builder.call(function, [address, reading, near, of_data])


def call(builder: Any, name: str, *arguments: Any) -> Any:
    vector = arguments[0].type
    signature = ir.FunctionType(vector, [vector] * len(arguments))
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(builder.module.declare_intrinsic(name, fnty=signature), arguments)


@instruction(LANES_TYPE)
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c."""
    return call(builder, "fmuladd", a, b, c)


@instruction(LANES_TYPE)
def total(builder: Any, lanes: Any) -> Any:
    """Their sum, in every lane."""
    for distance in (4, 2, 1):
        partners = ir.Constant(_INDICES, [lane ^ distance for lane in range(LANES)])
        lanes = builder.fadd(lanes, builder.shuffle_vector(lanes, lanes, partners))
    return lanes


@instruction(LANES_TYPE)
def head(builder: Any, lanes: Any, count: Any) -> Any:
    """The first `count` lanes, then zeros."""
    kept = builder.icmp_signed("<", _LANE_NUMBERS, repeat(builder, count))
    return builder.select(kept, lanes, _ZEROS)


@instruction(LANES_TYPE)
def only(builder: Any, value: Any, lane: Any) -> Any:
    """`value`, or that lane of it, in one lane and zeros in the rest."""
    is_lane = builder.icmp_signed("==", _LANE_NUMBERS, repeat(builder, lane))
    return builder.select(is_lane, repeat(builder, value), _ZEROS)


@instruction(types.void)
def store_transposed(builder: Any, data: Any, index: Any, places: Any, vectors: Any) -> None:
    """Lane k of eight vectors goes to `index + places[k]`. Each round swaps blocks of one size."""
    rows = cgutils.unpack_tuple(builder, vectors)
    for size in (1, 2, 4):
        before = rows.copy()
        for row in range(LANES):
            picks = [
                (lane & ~size | row & size) + (LANES if lane & size else 0) for lane in range(LANES)
            ]
            pair = before[row & ~size], before[row | size]
            rows[row] = builder.shuffle_vector(*pair, ir.Constant(_INDICES, picks))
    for row, lanes in enumerate(rows):
        place = builder.load(builder.gep(places, [index.type(row)]))
        _store(builder, builder.gep(data, [index]), place, lanes)


@instruction(types.UniTuple(LANES_TYPE, LANES))
def load_eight(builder: Any, data: Any, index: Any, pitch: Any) -> Any:
    places = (builder.add(index, builder.mul(pitch, pitch.type(row))) for row in range(LANES))
    return cgutils.pack_array(builder, [_load(builder, data, place) for place in places])


def _define_operator(python_operator: Callable[..., Any], name: str) -> None:
    apply = instruction(LANES_TYPE)(lambda builder, a, b: getattr(builder, name)(a, b))
    overload(python_operator, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if a == b == LANES_TYPE else None
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
