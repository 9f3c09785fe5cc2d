"""A model as a CasADi function of one row: from `inputs` to `outputs`, or from `(inputs, state)` to
`(outputs, next_state)`. All are column vectors."""

from collections.abc import Callable, Sequence
from functools import singledispatch
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import casadi as ca
import numpy as np

from netfit_engine.activations.formula import X, translate
from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.interruption import check
from netfit_engine.data.calendar import Calendar
from netfit_engine.data.encoding import CategoryCoding
from netfit_engine.data.zones import all_changes
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.dynamics.interface import Dynamics
from netfit_engine.dynamics.observed import Observed
from netfit_engine.equations.dynamics import EquationDynamics
from netfit_engine.equations.symbolic import step_function
from netfit_engine.formats.runtime import category_codes
from netfit_engine.graph import INPUT
from netfit_engine.kernels.observer import FADING
from netfit_engine.model.coder import Coder
from netfit_engine.model.model import Model

Symbol = Any
"""A `casadi.MX`."""

OPERATIONS: dict[str, Callable[..., Symbol]] = {
    "add": ca.plus,
    "subtract": ca.minus,
    "multiply": ca.times,
    "divide": ca.rdivide,
    "exp": ca.exp,
    "log": ca.log,
    "sin": ca.sin,
    "cos": ca.cos,
    "tanh": ca.tanh,
    "logistic": lambda x: 0.5 + 0.5 * ca.tanh(x / 2),  # whose slope never overflows
    "sign": ca.sign,
    "ramp": lambda x: (x + ca.fabs(x)) / 2,  # `fmax` would hide a NaN
}


def dump(model: Model) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.casadi")
        function_of(model).save(str(path))
        return path.read_bytes()


def function_of(model: Model) -> ca.Function:
    inputs, state = ca.MX.sym("inputs", model.column_count), ca.MX.sym("state", model.state_size)
    signals, outputs, states = _signals(model, inputs), [], []
    for member, span in zip(model.members, model.state_spans, strict=True):
        check()
        own, following = _step(member.dynamics, member.weights, signals, state[span, 0])
        outputs.append(_softmax(own) if model.classes else own)
        states.append(following)
    joint = _median(outputs) if model.takes_median else sum(outputs[1:], outputs[0]) / len(outputs)
    targets = Coder(model.targets)
    given, results = {"inputs": inputs}, {"outputs": joint * targets.scale + targets.offset}
    if model.is_dynamic:
        given["state"], results["next_state"] = state, ca.vertcat(*states)
    dense = [ca.densify(result) for result in results.values()]
    return ca.Function("netfit", list(given.values()), dense, list(given), list(results))


def _signals(model: Model, inputs: Symbol) -> Symbol:
    parts = []
    for column, coding in enumerate(model.inputs):
        if isinstance(coding, CategoryCoding):
            matches = inputs[column] == ca.DM(category_codes(coding))
            parts.append(matches * (1.0 + ca.log(ca.sum1(matches))))  # NaN for an unknown category
        else:
            parts.append((inputs[column] - coding.offset) / coding.scale)
    if model.calendar:
        parts.append(_calendar_signals(model.calendar, inputs[-1]))
    signals = ca.vertcat(ca.MX(0, 1), *parts)
    return ca.vertcat(signals, ca.MX(model.input_width - signals.numel(), 1))


def _calendar_signals(calendar: Calendar, time: Symbol) -> Symbol:
    """Tables are read by comparisons, since an index would not expand to `casadi.SX`."""
    changes, offsets = all_changes(calendar.time_zone)
    local = time + offsets[0]
    if len(changes):
        local += ca.dot(ca.MX(ca.DM(np.diff(offsets))), time >= ca.DM(changes))
    total = 0.0 * time
    for profile in calendar.profiles:
        phase = ca.fmod(local - profile.origin, profile.period)
        phase += (phase < 0.0) * profile.period
        slot = ca.fmin(ca.floor(phase / profile.seconds), profile.count - 1)
        total += ca.mtimes(profile.table.T, slot == ca.DM(np.arange(profile.count)))
    return total


@singledispatch
def _step(dynamics: Dynamics, weights: Floats, signals: Symbol, state: Symbol) -> Sequence[Symbol]:
    """The scaled outputs and the next state."""
    raise InvalidInput("This type of network has no CasADi form. Choose another format.")


@_step.register
def _(dynamics: GraphDynamics, weights: Floats, signals: Symbol, state: Symbol) -> Sequence[Symbol]:
    graph, now = dynamics.graph, {INPUT: signals}
    for target, (layer, bias) in enumerate(zip(graph.layers, graph.bias_spans, strict=True)):
        summed = ca.MX(ca.DM(weights[bias] if layer.bias else np.zeros(layer.size)))
        for link in graph.links:
            if link.target == target:
                size = graph.size(link.source)
                lagged = graph.state_spans[link.source].start + (link.delay - 1) * size
                source = state[lagged : lagged + size] if link.delay else now[link.source]
                summed += ca.mtimes(graph.matrix(weights, link).T, source)
        formula = ACTIVATIONS[layer.activation].value
        now[target] = translate(formula, {X: summed}, ca.MX, lambda op, x: OPERATIONS[op.name](*x))
    following = [
        ca.vertcat(now[source], state[span, 0])[: span.stop - span.start, 0]
        for source, span in graph.state_spans.items()
    ]
    return now[graph.output_layer], ca.vertcat(*following)


@_step.register
def _(plant: EquationDynamics, weights: Floats, signals: Symbol, state: Symbol) -> Sequence[Symbol]:
    results: Sequence[Symbol] = step_function(plant, weights)(signals, state)
    return results


@_step.register
def _(dynamics: Observed, weights: Floats, signals: Symbol, state: Symbol) -> Sequence[Symbol]:
    plant, observer = dynamics.plant, dynamics.observer
    outputs, following = _step(plant, weights, signals, state[: plant.state_size, 0])
    fast, slow, _, freshness = (state[part] for part in dynamics.parts)
    is_fading = ca.fabs(slow) <= ca.DM(observer.slow_limits)
    fast, slow = fast * observer.fast_decay, slow * (1.0 + is_fading * (observer.slow_decay - 1.0))
    outputs += fast + slow
    return outputs, ca.vertcat(following, fast, slow, outputs, freshness * FADING)


def _softmax(logits: Symbol) -> Symbol:
    powers = ca.exp(logits - ca.mmax(logits))
    return powers / ca.sum1(powers)


def _median(outputs: list[Symbol]) -> Symbol:
    """By an odd-even transposition sort. A member that has overflowed ranks last."""
    ranked: Symbol = ca.horzcat(*outputs)
    count = len(outputs)
    ranked = ca.if_else(ca.fabs(ranked) < np.inf, ranked, np.inf)
    for turn in range(count):
        lower, upper = list(range(turn % 2, count - 1, 2)), list(range(turn % 2 + 1, count, 2))
        if lower:
            left, right = ranked[:, lower], ranked[:, upper]
            ranked[:, lower], ranked[:, upper] = ca.fmin(left, right), ca.fmax(left, right)
    return (ranked[:, (count - 1) // 2] + ranked[:, count // 2]) / 2
