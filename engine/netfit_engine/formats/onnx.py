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

from netfit_engine.activations.formula import Formula, X, translate
from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.data.encoding import CategoryCoding
from netfit_engine.formats.runtime import category_codes, first_state
from netfit_engine.graph import INPUT
from netfit_engine.model.coder import Coder
from netfit_engine.model.model import Member, Model

_OPSET = 17
_IR_VERSION = 8


class _Builder:
    """Collects nodes and constants. Each method gives the name of its result."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._numbers = count()

    def constant(self, values: ArrayLike, dtype: type = np.float64) -> str:
        name = f"constant{next(self._numbers)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(self, operator: str, *inputs: str, result: str = "", **attributes: Any) -> str:
        result = result or f"{operator.lower()}{next(self._numbers)}"
        self.nodes.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def formula(self, formula: Formula, x: str) -> str:
        return translate(formula, {X: x}, self.constant, lambda op, xs: self.node(op.onnx, *xs))

    def columns(self, matrix: str, start: int, stop: int) -> str:
        return self.node("Slice", matrix, *(self.constant([x], np.int64) for x in (start, stop, 1)))

    def joined(self, matrices: Sequence[str]) -> str:
        return matrices[0] if len(matrices) == 1 else self.node("Concat", *matrices, axis=1)


def dump(model: Model) -> bytes:
    builder, targets = _Builder(), Coder(model.targets)
    given = [_matrix("inputs", len(model.inputs))] if model.inputs or not model.is_dynamic else []
    results = [_matrix("outputs", len(targets.scale))]
    if model.is_dynamic:
        given.append(_matrix("state", model.state_size))
        results.append(_matrix("next_state", model.state_size))

    signals, guards = _encode(builder, model) if model.inputs else ("", [])
    outputs, states = [], []
    for member, span in zip(model.members, model.state_spans, strict=True):
        output, state = _step(builder, member, signals, span.start, rows_like=given[0].name)
        outputs.append(builder.node("Softmax", output, axis=1) if model.classes else output)
        states += state
    if model.takes_median:
        outputs = _middle(builder, outputs)
    total = outputs[0]
    for output in outputs[1:]:
        total = builder.node("Add", total, output)
    for factor in (*guards, builder.constant(targets.scale / len(outputs))):
        total = builder.node("Mul", total, factor)
    builder.node("Add", total, builder.constant(targets.offset), result="outputs")
    if states:
        builder.node("Identity", builder.joined(states), result="next_state")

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
    is_finite = builder.node("Less", builder.node("Abs", stacked), infinity)
    keys = builder.node("Where", is_finite, stacked, infinity)
    top = [keys, builder.constant([members], np.int64)]
    builder.nodes.append(helper.make_node("TopK", top, ["ranked", "ranks"], axis=0, largest=0))
    places = (builder.constant(place, np.int64) for place in ((members - 1) // 2, members // 2))
    return [builder.node("Gather", "ranked", place) for place in places]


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
    return builder.joined(blocks), guards


def _step(
    builder: _Builder, member: Member, inputs: str, state_start: int, rows_like: str
) -> tuple[str, list[str]]:
    """One member's output, and the pieces of its next state."""
    graph, now = member.graph, {INPUT: inputs}

    def past(source: int, first_lag: int, last_lag: int) -> str:
        start, size = state_start + graph.state_spans[source].start, graph.size(source)
        return builder.columns("state", start + (first_lag - 1) * size, start + last_lag * size)

    for target, (layer, span) in enumerate(zip(graph.layers, graph.bias_spans, strict=True)):
        links = [link for link in graph.links if link.target == target]
        bias = builder.constant([member.weights[span] if layer.bias else np.zeros(layer.size)])
        if links:
            read = [past(x.source, x.delay, x.delay) if x.delay else now[x.source] for x in links]
            matrix = np.vstack([graph.matrix(member.weights, link) for link in links])
            total = builder.node("Gemm", builder.joined(read), builder.constant(matrix), bias)
        else:
            rows = builder.node("Shape", rows_like, end=1)
            shape = builder.node("Concat", rows, builder.constant([1], np.int64), axis=0)
            total = builder.node("Expand", bias, shape)
        now[target] = builder.formula(ACTIVATIONS[layer.activation].value, total)

    state = []
    for source, lags in graph.lags.items():
        if lags:
            state += [now[source], past(source, 1, lags - 1)] if lags > 1 else [now[source]]
    return now[graph.output_layer], state
