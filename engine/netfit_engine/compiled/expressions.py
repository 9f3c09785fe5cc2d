"""Arithmetic on lanes that Python itself writes out as LLVM instructions.

numba compiles and optimises each small function by itself, and again in every caller. A long
formula with no loop in it is ready far sooner this way.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import pack_array

from netfit_engine.compiled.lanes import LANES, LANES_TYPE, call, instruction


@dataclass(frozen=True)
class Expression:
    builder: Any
    value: Any

    def constant(self, number: float) -> "Expression":
        return self._new(self.value.type([number] * self.value.type.count))

    def _new(self, value: Any) -> "Expression":
        return Expression(self.builder, value)

    def _operand(self, other: "Expression | float") -> Any:
        return (other if isinstance(other, Expression) else self.constant(other)).value

    def __add__(self, other: "Expression | float") -> "Expression":
        return self._new(self.builder.fadd(self.value, self._operand(other)))

    def __sub__(self, other: "Expression | float") -> "Expression":
        return self._new(self.builder.fsub(self.value, self._operand(other)))

    def __mul__(self, other: "Expression | float") -> "Expression":
        return self._new(self.builder.fmul(self.value, self._operand(other)))

    def __truediv__(self, other: "Expression | float") -> "Expression":
        return self._new(self.builder.fdiv(self.value, self._operand(other)))

    def apply(self, name: str, *others: "Expression | float") -> "Expression":
        """One of LLVM's own functions."""
        return self._new(call(self.builder, name, self.value, *map(self._operand, others)))

    def fma(self, factor: "Expression | float", term: "Expression | float") -> "Expression":
        return self.apply("fmuladd", factor, term)

    def clip(self, low: float, high: float) -> "Expression":
        """Keeps NaN."""
        value = self.value
        for order, bound in (("<", self._operand(low)), (">", self._operand(high))):
            value = self.builder.select(
                self.builder.fcmp_ordered(order, value, bound), bound, value
            )
        return self._new(value)

    def sign(self) -> "Expression":
        tests = (self.builder.fcmp_ordered(order, self.value, self._operand(0.0)) for order in "><")
        above, below = (self._new(self.builder.uitofp(test, self.value.type)) for test in tests)
        return above - below

    def low_bits_as_exponent(self) -> "Expression":
        longs = ir.VectorType(ir.IntType(64), self.value.type.count)
        shifted = self.builder.shl(
            self.builder.bitcast(self.value, longs), longs([52] * longs.count)
        )
        return self._new(self.builder.bitcast(shifted, self.value.type))


Formulas = Sequence[Callable[[Expression, Expression], Expression]]


def _chosen(builder: Any, formulas: Formulas, code: Any, x: Any, y: Any) -> Any:
    blocks = [builder.append_basic_block() for _ in formulas]
    choice, end = builder.switch(code, blocks[0]), builder.append_basic_block()
    with builder.goto_block(end):
        result = builder.phi(x.type)
    for number, (block, formula) in enumerate(zip(blocks, formulas, strict=True)):
        choice.add_case(number, block)
        builder.position_at_end(block)
        result.add_incoming(formula(Expression(builder, x), Expression(builder, y)).value, block)
        builder.branch(end)
    builder.position_at_end(end)
    return result


def cases(formulas: Formulas) -> Callable[..., Any]:
    """A function for kernels that gives `formulas[code](x, y)`, given the code, x and y."""
    return instruction(LANES_TYPE)(
        lambda builder, code, x, y: _chosen(builder, formulas, code, x, y)
    )


def paired_cases(formulas: Formulas) -> Callable[..., Any]:
    """The same for two values of x and no y. Their instructions take turns, so neither waits."""

    @instruction(types.UniTuple(LANES_TYPE, 2))
    def of_both(builder: Any, code: Any, low: Any, high: Any) -> Any:
        def joined(first: Any, second: Any, lanes: range) -> Any:
            numbers = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
            return builder.shuffle_vector(first, second, numbers)

        x = joined(low, high, range(2 * LANES))
        both = _chosen(builder, formulas, code, x, x)
        return pack_array(builder, [joined(both, both, range(at, at + LANES)) for at in (0, LANES)])

    return of_both
