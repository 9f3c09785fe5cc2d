"""Formulas as data, so that one definition serves the kernels, NumPy and every export."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.special import expit

Value = TypeVar("Value")


class Operation(NamedTuple):
    name: str
    """Of its vector form in `kernels.activations`."""
    numpy: Callable[..., Any]
    c: str
    onnx: str

    def __call__(self, *operands: "Formula | float") -> "Formula":
        return Applied(self, tuple(x if isinstance(x, Formula) else Number(x) for x in operands))


add = Operation("add", np.add, "({0} + {1})", "Add")
subtract = Operation("subtract", np.subtract, "({0} - {1})", "Sub")
multiply = Operation("multiply", np.multiply, "({0} * {1})", "Mul")
divide = Operation("divide", np.divide, "({0} / {1})", "Div")
exp = Operation("exp", np.exp, "exp({0})", "Exp")
log = Operation("log", np.log, "log({0})", "Log")
sin = Operation("sin", np.sin, "sin({0})", "Sin")
cos = Operation("cos", np.cos, "cos({0})", "Cos")
tanh = Operation("tanh", np.tanh, "tanh({0})", "Tanh")
logistic = Operation("logistic", expit, "(1.0 / (1.0 + exp(-({0}))))", "Sigmoid")
sign = Operation("sign", np.sign, "(double)(({0} > 0.0) - ({0} < 0.0))", "Sign")
ramp = Operation("ramp", lambda x: np.maximum(x, 0.0), "({0} < 0.0 ? 0.0 : {0})", "Relu")


class Formula:
    def __add__(self, other: "Formula | float") -> "Formula":
        return add(self, other)

    def __sub__(self, other: "Formula | float") -> "Formula":
        return subtract(self, other)

    def __mul__(self, other: "Formula | float") -> "Formula":
        return multiply(self, other)

    def __truediv__(self, other: "Formula | float") -> "Formula":
        return divide(self, other)


@dataclass(frozen=True)
class Variable(Formula):
    name: str


@dataclass(frozen=True)
class Number(Formula):
    value: float


@dataclass(frozen=True)
class Applied(Formula):
    operation: Operation
    operands: tuple[Formula, ...]


X, Y = Variable("x"), Variable("y")
"""A unit's weighted sum, and its signal."""
ONE = Number(1.0)


def translate(
    formula: Formula,
    variables: dict[Formula, Value],
    number: Callable[[float], Value],
    apply: Callable[[Operation, list[Value]], Value],
) -> Value:
    """The formula in another form, such as an array, a line of C or a node of a graph."""
    if isinstance(formula, Number):
        return number(float(formula.value))
    if isinstance(formula, Applied):
        operands = [translate(operand, variables, number, apply) for operand in formula.operands]
        return apply(formula.operation, operands)
    return variables[formula]
