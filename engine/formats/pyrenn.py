"""Models to and from the CSV that pyrenn's `saveNN` writes and its `loadNN` reads.

The file is a label line and a value line for each of `_FIELDS`, then `w` and one weight on each
line. pyrenn's matrices are destination × source in column-major order, which is a graph's order.
"""

from math import isfinite
from typing import Any

import numpy as np
from pydantic import ValidationError

from engine.arrays import Floats
from engine.encoding import CategoryCoding, NumberCoding
from engine.errors import InvalidInput
from engine.formats.checks import SMALLER, check_columns, check_delay, check_size
from engine.limits import Limits
from engine.model.coder import Coder
from engine.model.model import Member, Model
from engine.network.builders import build_graph
from engine.network.graph import INPUT, Graph
from engine.spec import Mlp, Narx

_FIELDS = ("nn", "dIn", "dIntern", "dOut", "normP", "normY")
_SEPARATORS = ", \t\r\n"
_LARGEST_FOLDED_OFFSET = 1e7
"""In units of a column's scale. Past it, rounding in the biases would show in the outputs."""


def load(data: bytes, limits: Limits) -> Model:
    lines = data.decode("ascii", errors="replace").split("\n", 2 * len(_FIELDS) + 1)
    for number, label in enumerate((*_FIELDS, "w")):
        if len(lines) <= 2 * number + 1 or lines[2 * number].strip(_SEPARATORS) != label:
            raise _wrong(f"line {2 * number + 1} must be `{label}`, with its values after it")
    texts = dict(zip((*_FIELDS, "w"), lines[1::2], strict=True))
    for label in _FIELDS:
        check_columns(texts[label].strip(_SEPARATORS).count(","), limits)
    sizes, *delays = (_whole_numbers(texts[label], label) for label in _FIELDS[:4])
    if len(sizes) < 2 or min(sizes) < 1:
        raise _wrong("`nn` must list the inputs, any hidden layers and the outputs, each above 0")
    check_columns(sizes[0] + sizes[-1], limits)
    graph, network = _graph(sizes, delays, limits)

    count = texts["w"].strip().count("\n") + 1
    limits.check("max_weights", count, found=f"The file has {count:,} weights", mend=SMALLER)
    weights = np.array(_numbers(texts["w"], "w"))
    if len(weights) != graph.weight_count:
        raise _wrong(f"it has {len(weights):,} weights, and its network {graph.weight_count:,}")
    return Model(
        _codings(texts["normP"], "normP", "x", graph.inputs),
        _codings(texts["normY"], "normY", "y", graph.outputs),
        (Member(graph, weights, "zero", network),),
        min_history=max(delays[0] + delays[2], default=0),
    )


def _wrong(cause: str) -> InvalidInput:
    return InvalidInput(
        f"The pyrenn file cannot be read: {cause}. Send it as pyrenn's saveNN wrote it."
    )


def _numbers(text: str, label: str) -> list[float]:
    try:
        numbers = [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise _wrong(f"`{label}` holds something other than numbers") from None
    if not all(map(isfinite, numbers)):
        raise _wrong(f"`{label}` holds a number that is not finite")
    return numbers


def _whole_numbers(text: str, label: str) -> list[int]:
    numbers = _numbers(text, label)
    if any(number % 1 for number in numbers):
        raise _wrong(f"`{label}` must hold whole numbers")
    return [int(number) for number in numbers]


def _graph(sizes: list[int], delays: list[list[int]], limits: Limits) -> tuple[Graph, Mlp | Narx]:
    check_delay(max(max(listed, default=0) for listed in delays), limits)
    loops = len(sizes) * (len(sizes) - 1) // 2 * len(delays[1])
    found = f"Between all pairs of layers, `dIntern` makes {loops:,} delays"
    limits.check("max_delay", loops, found=found, mend=SMALLER)
    options: dict[str, Any] = {"hidden": sizes[1:-1], "bypass": False}
    if delays != [[0], [], []]:
        options |= dict(zip(_FIELDS[1:4], delays, strict=True))
    try:
        network = Narx(**options) if "dIn" in options else Mlp(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        field = "nn" if fault["loc"][0] == "hidden" else fault["loc"][0]
        raise _wrong(f"in `{field}`: {fault['msg'].rstrip('.')}") from None
    graph = build_graph(network, sizes[0], sizes[-1])
    check_size([graph], limits)
    return graph, network


def _codings(text: str, label: str, prefix: str, count: int) -> tuple[NumberCoding, ...]:
    scales = _numbers(text, label)
    if len(scales) != count or min(scales) <= 0:
        raise _wrong(f"`{label}` must hold {count} numbers above 0")
    return tuple(
        NumberCoding(name=f"{prefix}{number + 1}", offset=0.0, scale=scale)
        for number, scale in enumerate(scales)
    )


def dump(model: Model) -> bytes:
    """Raises InvalidInput unless pyrenn, given the file, predicts the same as the model."""
    inputs, targets = Coder(model.inputs), Coder(model.targets)
    _check_columns(model, inputs, targets)
    member = _only_member(model)
    _check_start(member, inputs, targets)
    network = _pyrenn_network(member.graph)
    graph = build_graph(network, member.graph.inputs, member.graph.outputs)
    weights = _placed(member, graph)
    _fold_offsets(graph, weights, inputs.zero, targets.zero)
    values = (
        [graph.size(source) for source in graph.sources],
        network.input_delays,
        network.internal_delays,
        network.output_delays,
        inputs.scale.tolist(),
        targets.scale.tolist(),
    )
    lines = [
        f"{label}\n{','.join(map(repr, listed)) or ','}"
        for label, listed in zip(_FIELDS, values, strict=True)
    ]
    return "\n".join([*lines, "w", *map(repr, weights.tolist()), ""]).encode()


def _refusal(reason: str, option: str = "") -> InvalidInput:
    retrain = f"train with {option}, or " if option else ""
    return InvalidInput(
        f"pyrenn's format cannot hold this model: {reason}. To take it elsewhere, "
        f"{retrain}export it as json, onnx or c.",
        "/format",
    )


_PRESET = '`"preset": "pyrenn"`'


def _check_columns(model: Model, inputs: Coder, targets: Coder) -> None:
    if model.classes:
        raise _refusal("it is a classifier, and pyrenn has no softmax")
    if not model.inputs:
        raise _refusal("it has no input, and pyrenn needs one")
    for coding in model.inputs:
        if isinstance(coding, CategoryCoding):
            raise _refusal(f"input {coding.name!r} holds categories, and pyrenn takes numbers")
    if np.abs([*inputs.zero, *targets.zero]).max() > _LARGEST_FOLDED_OFFSET:
        raise _refusal("a column lies too far from zero for pyrenn, which does not centre")


def _only_member(model: Model) -> Member:
    if len(model.members) > 1:
        raise _refusal(
            f"it averages {len(model.members)} networks, and pyrenn holds one",
            f'{_PRESET}, or with `"ensemble": false` and `"bypass": false`',
        )
    return model.members[0]


def _check_start(member: Member, inputs: Coder, targets: Coder) -> None:
    """pyrenn starts from `P0` and `Y0`, or from zeros in the user's units, with no hidden past."""
    graph = member.graph
    if graph.memory and member.history == "fit":
        raise _refusal("it fits its state to history, which pyrenn cannot do", _PRESET)
    if member.has_hidden_state and member.history == "replay":
        raise _refusal("history sets its hidden signals, which pyrenn leaves at zero", _PRESET)
    delayed = [(graph.lags[INPUT], inputs), (graph.lags[graph.output_layer], targets)]
    if member.history == "zero" and any(lags and coder.zero.any() for lags, coder in delayed):
        raise _refusal("it starts from its columns' means, and pyrenn from zeros", _PRESET)


def _pyrenn_network(graph: Graph) -> Narx:
    """The smallest of pyrenn's networks that has the graph's delays."""
    *hidden, output = graph.layers
    if output.activation != "linear" or any(layer.activation != "tanh" for layer in hidden):
        raise _refusal("pyrenn has only tanh hidden layers and a linear output", _PRESET)
    delays: dict[str, dict[int, None]] = {"dIn": {}, "dOut": {}, "dIntern": {}}
    for link in graph.links:
        if link.source == INPUT and link.target == 0:
            delays["dIn"][link.delay] = None
        elif link.source >= link.target:
            is_output = (link.source, link.target) == (graph.output_layer, 0)
            delays["dOut" if is_output else "dIntern"][link.delay] = None
        elif (link.source, link.delay) != (link.target - 1, 0):
            raise _refusal(
                "it has a connection that skips a layer or a step, such as a linear bypass",
                f'{_PRESET} or `"bypass": false`',
            )
    return Narx(
        hidden=[layer.size for layer in hidden],
        bypass=False,
        input_delays=list(delays["dIn"]) or [0],
        output_delays=list(delays["dOut"]),
        internal_delays=list(delays["dIntern"]),
    )


def _placed(member: Member, graph: Graph) -> Floats:
    """The member's weights in a graph that has all of its links; zeros in the rest."""
    weights = np.zeros(graph.weight_count)
    places = {(link.source, link.target, link.delay): link.span for link in graph.links}
    for link in member.graph.links:
        weights[places[link.source, link.target, link.delay]] = member.weights[link.span]
    for new, old in zip(graph.bias_spans, member.graph.bias_spans, strict=True):
        if old.stop > old.start:
            weights[new] = member.weights[old]
    return weights


def _fold_offsets(graph: Graph, weights: Floats, input_zero: Floats, target_zero: Floats) -> None:
    """A centred signal is pyrenn's plus the signal for zero, so that constant joins the biases."""
    zeros = {INPUT: input_zero, graph.output_layer: target_zero}
    for link in graph.links:
        if link.source in zeros:
            weights[graph.bias_spans[link.target]] += zeros[link.source] @ graph.matrix(
                weights, link
            )
    weights[graph.bias_spans[-1]] -= target_zero
