"""A model as an ONNX graph in float64, with its scaling and encoding.

A dynamic model is one step. Each row of its tensors is then a separate run, not a later step.
"""

from collections.abc import Sequence
from itertools import count, groupby
from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from netfit_engine.activations.formula import ONE, Formula, Operation, X, exp, logistic, translate
from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.data.calendar import Calendar
from netfit_engine.data.encoding import CategoryCoding
from netfit_engine.data.zones import all_changes
from netfit_engine.dynamics.observed import Observed
from netfit_engine.formats.runtime import category_codes, first_state
from netfit_engine.graph import INPUT
from netfit_engine.kernels.observer import FADING, GAP_FRESHNESS
from netfit_engine.model.coder import Coder
from netfit_engine.model.model import Member, Model

_OPSET = 17
_IR_VERSION = 8
_MOST_HELD_STEPS = 100_000
_SETTLED, _STILL = 1e-13, 1e-9
"""The change in a step at which a state has settled, and at which its outputs count as at rest."""


class _Builder:
    """Collects nodes and constants. Each method gives the name of its result."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._numbers = count()

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def constant(self, values: ArrayLike, dtype: type = np.float64) -> str:
        name = self.name("constant")
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(self, operator: str, *inputs: str, result: str = "", **attributes: Any) -> str:
        result = result or self.name(operator.lower())
        self.nodes.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def optional_inputs(self, targets: int) -> list[ValueInfoProto]:
        """An input that has a constant of its name may be left out."""
        self.constants.append(numpy_helper.from_array(np.full((1, targets), np.nan), "measured"))
        self.constants.append(numpy_helper.from_array(np.array(False), "at_rest"))
        measured = helper.make_tensor_value_info("measured", TensorProto.DOUBLE, [None, targets])
        return [measured, helper.make_tensor_value_info("at_rest", TensorProto.BOOL, [])]

    def where_finite(self, test: str, values: str, otherwise: str) -> str:
        is_finite = self.node("Less", self.node("Abs", test), self.constant(np.inf))
        return self.node("Where", is_finite, values, otherwise)

    def moves(self, before: str, after: str, tolerance: float) -> str:
        """For each row, how many entries differ."""
        change = self.node("Abs", self.node("Sub", after, before))
        differs = self.node("Less", self.constant(tolerance), change)
        counts = self.node("Cast", differs, to=TensorProto.DOUBLE)
        return self.node("ReduceSum", counts, self.constant([1], np.int64))

    def formula(self, formula: Formula, x: str) -> str:
        return translate(formula, {X: x}, self.constant, self._operation)

    def _operation(self, operation: Operation, operands: list[str]) -> str:
        if operation is logistic:  # older runtimes fuse x · Sigmoid(x) into what has no float64
            return self.formula(ONE / (ONE + exp(X * -1.0)), operands[0])
        return self.node(operation.onnx, *operands)

    def columns(self, matrix: str, start: int, stop: int) -> str:
        return self.node("Slice", matrix, *(self.constant([x], np.int64) for x in (start, stop, 1)))

    def joined(self, matrices: Sequence[str]) -> str:
        return matrices[0] if len(matrices) == 1 else self.node("Concat", *matrices, axis=1)


def dump(model: Model) -> bytes:
    builder, targets = _Builder(), Coder(model.targets)
    columns = model.column_count
    given = [_matrix("inputs", columns)] if columns or not model.is_dynamic else []
    results = [_matrix("outputs", len(targets.scale))]
    if model.is_dynamic:
        given.append(_matrix("state", model.state_size))
        results.append(_matrix("next_state", model.state_size))

    signals, guards = _encode(builder, model) if columns else ("", [])
    state, measured = "state", None
    if any(isinstance(member.dynamics, Observed) for member in model.members):
        given += builder.optional_inputs(len(targets.scale))
        state, is_settled = _at_rest(builder, model, signals)
        guards.append(builder.node("Div", is_settled, is_settled))
        centred = builder.node("Sub", "measured", builder.constant(targets.offset))
        measured = builder.node("Div", centred, builder.constant(targets.scale))
    total, next_state = _ensemble_step(builder, model, signals, state, measured, given[0].name)
    for factor in (*guards, builder.constant(targets.scale)):
        total = builder.node("Mul", total, factor)
    builder.node("Add", total, builder.constant(targets.offset), result="outputs")
    if next_state:
        builder.node("Identity", next_state, result="next_state")

    graph = helper.make_graph(builder.nodes, "netfit", given, results, builder.constants)
    proto = helper.make_model(
        graph,
        producer_name="netfit",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    metadata = {
        "inputs": [coding.model_dump() for coding in model.inputs],
        "targets": [coding.model_dump() for coding in model.targets],
        **({"needs_time": True} if model.calendar else {}),
        **({"initial_state": first_state(model).tolist()} if model.is_dynamic else {}),
    }
    helper.set_model_props(proto, {key: orjson.dumps(x).decode() for key, x in metadata.items()})
    return bytes(proto.SerializeToString())


def _matrix(name: str, columns: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", columns])


def _middle(builder: _Builder, outputs: list[str]) -> list[str]:
    """The two middle outputs, or the middle one twice. What is not finite ranks last."""
    axis, infinity = builder.constant([0], np.int64), builder.constant(np.inf)
    members = len(outputs)
    stacked = builder.node("Concat", *(builder.node("Unsqueeze", x, axis) for x in outputs), axis=0)
    keys = builder.where_finite(stacked, stacked, infinity)
    top = [keys, builder.constant([members], np.int64)]
    ranked, ranks = builder.name("ranked"), builder.name("ranks")
    builder.nodes.append(helper.make_node("TopK", top, [ranked, ranks], axis=0, largest=0))
    places = (builder.constant(place, np.int64) for place in ((members - 1) // 2, members // 2))
    return [builder.node("Gather", ranked, place) for place in places]


def _encode(builder: _Builder, model: Model) -> tuple[str, list[str]]:
    """The scaled signals, and for each category column a factor: 1 if it is known, or NaN."""
    blocks, guards = [], []
    for is_category, group in groupby(
        enumerate(model.inputs), key=lambda entry: isinstance(entry[1], CategoryCoding)
    ):
        columns = list(group)
        if not is_category:
            coder = Coder([coding for _, coding in columns])
            values = builder.columns("inputs", columns[0][0], columns[-1][0] + 1)
            centred = builder.node("Sub", values, builder.constant(coder.offset))
            blocks.append(builder.node("Div", centred, builder.constant(coder.scale)))
        for column, coding in columns:
            if isinstance(coding, CategoryCoding):
                values = builder.columns("inputs", column, column + 1)
                matches = builder.node("Equal", values, builder.constant(category_codes(coding)))
                blocks.append(builder.node("Cast", matches, to=TensorProto.DOUBLE))
                found = builder.node("ReduceSum", blocks[-1], builder.constant([1], np.int64))
                guards.append(builder.node("Div", found, found))
    if model.calendar:
        time = builder.columns("inputs", len(model.inputs), model.column_count)
        blocks.append(_calendar_signals(builder, model.calendar, time))
    return builder.joined(blocks), guards


def _calendar_signals(builder: _Builder, calendar: Calendar, time: str) -> str:
    node, constant = builder.node, builder.constant
    total = node("Sub", time, time)  # zero, or NaN for a time that is not finite
    local, last_axis = builder.where_finite(time, time, constant(0.0)), constant([1], np.int64)
    changes, offsets = all_changes(calendar.time_zone)
    if len(changes):
        has_passed = node("Not", node("Less", local, constant(changes)))
        passed = node("ReduceSum", node("Cast", has_passed, to=TensorProto.INT64), last_axis)
        local = node("Add", local, node("Gather", constant(offsets), passed))
    else:
        local = node("Add", local, constant(offsets))
    for profile in calendar.profiles:
        period = constant(profile.period)
        phase = node("Mod", node("Sub", local, constant(profile.origin)), period, fmod=1)
        phase = node("Where", node("Less", phase, constant(0.0)), node("Add", phase, period), phase)
        slot = node(
            "Min", node("Div", phase, constant(profile.seconds)), constant(profile.count - 1)
        )
        slot = node("Squeeze", node("Cast", slot, to=TensorProto.INT64), last_axis)
        total = node("Add", total, node("Gather", constant(profile.table), slot))
    return total


def _ensemble_step(
    builder: _Builder, model: Model, inputs: str, state: str, measured: str | None, rows_like: str
) -> tuple[str, str | None]:
    """The scaled outputs, and the next state."""
    outputs, states = [], []
    for member, span in zip(model.members, model.state_spans, strict=True):
        replayed = None if isinstance(member.dynamics, Observed) else measured
        output, pieces = _step(builder, member, inputs, state, span.start, rows_like, replayed)
        if isinstance(member.dynamics, Observed):
            own = builder.columns(state, span.start, span.stop)
            output, pieces = _observed(builder, member.dynamics, own, output, pieces, measured)
        outputs.append(builder.node("Softmax", output, axis=1) if model.classes else output)
        states += pieces
    if model.takes_median:
        outputs = _middle(builder, outputs)
    total = outputs[0]
    for output in outputs[1:]:
        total = builder.node("Add", total, output)
    mean = builder.node("Div", total, builder.constant(len(outputs)))
    return mean, builder.joined(states) if states else None


def _observed(
    builder: _Builder,
    dynamics: Observed,
    state: str,
    output: str,
    pieces: list[str],
    measured: str | None,
) -> tuple[str, list[str]]:
    """A member's output with its disturbances, and its next state after any correction."""
    observer, node, constant = dynamics.observer, builder.node, builder.constant
    fast, slow, _, freshness = (builder.columns(state, x.start, x.stop) for x in dynamics.parts)
    fast = node("Mul", fast, constant(observer.fast_decay))
    is_lasting = node("Less", constant(observer.slow_limits), node("Abs", slow))
    slow = node("Where", is_lasting, slow, node("Mul", slow, constant(observer.slow_decay)))
    freshness = node("Mul", freshness, constant(FADING))
    output = node("Add", output, node("Add", fast, slow))
    moved = builder.joined([*pieces, fast, slow, output])
    if measured is not None:
        innovations = builder.where_finite(measured, node("Sub", measured, output), constant(0.0))
        for target, gains in enumerate(observer.gains[:, :, : -dynamics.outputs]):
            own = builder.columns(freshness, target, target + 1)
            is_older = node(
                "Cast", node("Less", own, constant(GAP_FRESHNESS)), to=TensorProto.INT64
            )
            gap = node("ReduceSum", is_older, constant([1], np.int64), keepdims=0)
            innovation = builder.columns(innovations, target, target + 1)
            moved = node(
                "Add", moved, node("Mul", node("Gather", constant(gains), gap), innovation)
            )
        freshness = builder.where_finite(measured, constant(1.0), freshness)
    return output, [moved, freshness]


def _at_rest(builder: _Builder, model: Model, inputs: str) -> tuple[str, str]:
    """The state to step from and, for each row, 0 if a rest was asked for and not found, or 1."""
    node, outer = builder.node, builder.nodes
    zeros = builder.where_finite("state", node("Sub", "state", "state"), builder.constant(0.0))
    start = node("Where", "at_rest", zeros, "state")
    unmoved = builder.columns(zeros, 0, 1)
    no_outputs = node("Add", unmoved, builder.constant(np.zeros(len(model.targets))))

    builder.nodes = []
    outputs, state = _ensemble_step(builder, model, inputs, "held", None, "held")
    assert state
    moving = node("ReduceSum", builder.moves("held", state, _SETTLED), keepdims=0)
    carried = [state, outputs, builder.moves("last", outputs, _STILL)]
    results = [node("Less", builder.constant(0.0), moving), *(node("Identity", x) for x in carried)]
    kinds = [TensorProto.INT64, TensorProto.BOOL, *[TensorProto.DOUBLE] * 3]
    names = ["step", "goes_on", "held", "last", "moving"]
    shapes: list[Any] = [[], [], None, None, None]
    body = helper.make_graph(
        builder.nodes,
        "hold",
        list(map(helper.make_tensor_value_info, names, kinds, shapes)),
        list(map(helper.make_tensor_value_info, results, kinds[1:], shapes[1:])),
    )
    builder.nodes = outer
    given = [builder.constant(_MOST_HELD_STEPS, np.int64), "at_rest", start, no_outputs, unmoved]
    outer.append(helper.make_node("Loop", given, ["rested", "resting", "restless"], body=body))
    is_settled = node("Less", "restless", builder.constant(0.5))
    return "rested", node("Cast", is_settled, to=TensorProto.DOUBLE)


def _step(
    builder: _Builder,
    member: Member,
    inputs: str,
    joint_state: str,
    state_start: int,
    rows_like: str,
    replayed: str | None,
) -> tuple[str, list[str]]:
    """One member's output, and the pieces of its next state, which keeps what is `replayed`."""
    graph, now = member.graph, {INPUT: inputs}

    def past(source: int, first_lag: int, last_lag: int) -> str:
        start, size = state_start + graph.state_spans[source].start, graph.size(source)
        return builder.columns(joint_state, start + (first_lag - 1) * size, start + last_lag * size)

    for target, (layer, span) in enumerate(zip(graph.layers, graph.bias_spans, strict=True)):
        links = [link for link in graph.links if link.target == target]
        bias = builder.constant([member.weights[span] if layer.bias else np.zeros(layer.size)])
        if links:
            read = [past(x.source, x.delay, x.delay) if x.delay else now[x.source] for x in links]
            matrix = np.vstack([graph.matrix(member.weights, link) for link in links])
            # Before 1.18, ONNX Runtime fuses a Gemm with its activation into what has no float64.
            product = builder.node("MatMul", builder.joined(read), builder.constant(matrix))
            total = builder.node("Add", product, bias)
        else:
            rows = builder.node("Shape", rows_like, end=1)
            shape = builder.node("Concat", rows, builder.constant([1], np.int64), axis=0)
            total = builder.node("Expand", bias, shape)
        now[target] = builder.formula(ACTIVATIONS[layer.activation].value, total)

    output, state = now[graph.output_layer], []
    if replayed:
        now[graph.output_layer] = builder.where_finite(replayed, replayed, output)
    for source, lags in graph.lags.items():
        if lags:
            state += [now[source], past(source, 1, lags - 1)] if lags > 1 else [now[source]]
    return output, state
