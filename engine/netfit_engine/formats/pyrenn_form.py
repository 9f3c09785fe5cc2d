"""A model in the one form that pyrenn can run, or the reason why it has none."""

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import CategoryCoding
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.families.mlp import Mlp
from netfit_engine.families.narx import Narx
from netfit_engine.graph import INPUT, Graph
from netfit_engine.model.coder import Coder
from netfit_engine.model.model import Member, Model

_MOST_MERGED_WEIGHTS = 20_000_000
_LARGEST_FOLDED_OFFSET = 1e7
"""In units of a column's scale. Past it, rounding in the biases would show in the outputs."""
_PRESET = '`"preset": "pyrenn"`'


def in_pyrenn_form(model: Model) -> tuple[Narx, Floats]:
    """The network and weights that predict the same from scaled but uncentred columns."""
    inputs, targets = Coder(model.inputs), Coder(model.targets)
    _check_columns(model, inputs, targets)
    member = _only_member(model)
    _check_start(member, inputs, targets)
    network, copy = _pyrenn_network(member.graph), _as_pyrenn(member)
    _fold_offsets(copy.graph, copy.weights, inputs.zero, targets.zero)
    return network, copy.weights


def _refusal(reason: str, option: str = "") -> InvalidInput:
    retrain = f"train with {option}, or " if option else ""
    return InvalidInput(
        f"pyrenn's format cannot hold this model: {reason}. To take it elsewhere, "
        f"{retrain}export it as json, onnx or c.",
        "/format",
    )


def _check_columns(model: Model, inputs: Coder, targets: Coder) -> None:
    if model.classes:
        raise _refusal("it is a classifier, and pyrenn has no softmax")
    if model.calendar:
        raise _refusal("it reads the calendar", "`network.calendar` set to false")
    if not model.inputs:
        raise _refusal("it has no input, and pyrenn needs one")
    for coding in model.inputs:
        if isinstance(coding, CategoryCoding):
            raise _refusal(f"input {coding.name!r} holds categories, and pyrenn takes numbers")
    if np.abs([*inputs.zero, *targets.zero]).max() > _LARGEST_FOLDED_OFFSET:
        raise _refusal("a column lies too far from zero for pyrenn, which does not centre")


def _only_member(model: Model) -> Member:
    members = model.members
    if len(members) == 1:
        return members[0]
    too_wide = len(members) * model.weight_count > _MOST_MERGED_WEIGHTS
    depths = {len(member.graph.layers) for member in members}
    if model.is_dynamic or model.takes_median or too_wide or len(depths) > 1:
        raise _refusal(
            f"it combines {len(members)} networks, and pyrenn holds one",
            f'{_PRESET}, or with `"ensemble": false` and `"bypass": false`',
        )
    return _side_by_side([_as_pyrenn(member) for member in members])


def _side_by_side(members: list[Member]) -> Member:
    """Static networks of one depth as a single wide one, whose last layer averages them."""
    graphs, first = [member.graph for member in members], members[0].graph
    hidden = [sum(graph.size(layer) for graph in graphs) for layer in range(first.output_layer)]
    wide = Mlp(hidden=hidden, bypass=False).graph(first.inputs, first.outputs)
    weights = np.zeros(wide.weight_count)
    for layer, link in enumerate(wide.links):
        row = column = 0
        is_last = layer == wide.output_layer
        matrix, bias = wide.matrix(weights, link), weights[wide.bias_spans[layer]]
        for graph, member in zip(graphs, members, strict=True):
            own = member.weights / len(members) if is_last else member.weights
            rows, columns = graph.size(layer - 1), graph.size(layer)
            block = graph.matrix(own, graph.links[layer])
            matrix[row : row + rows, column : column + columns] += block
            bias[column : column + columns] += own[graph.bias_spans[layer]]
            if layer > 0:
                row += rows
            if not is_last:
                column += columns
    return Member(GraphDynamics(wide), weights)


def _check_start(member: Member, inputs: Coder, targets: Coder) -> None:
    """pyrenn starts from `P0` and `Y0`, or from zeros in the user's units, with no hidden past."""
    graph = member.graph
    if graph.memory and member.history == "fit":
        raise _refusal("it fits its state to history, which pyrenn cannot do", _PRESET)
    if member.dynamics.has_hidden_state and member.history == "replay":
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


def _as_pyrenn(member: Member) -> Member:
    """A copy with all of pyrenn's links and biases, in its order. The added ones are zero."""
    graph = _pyrenn_network(member.graph).graph(member.graph.inputs, member.graph.outputs)
    weights = np.zeros(graph.weight_count)
    places = {(link.source, link.target, link.delay): link.span for link in graph.links}
    for link in member.graph.links:
        weights[places[link.source, link.target, link.delay]] = member.weights[link.span]
    for new, old in zip(graph.bias_spans, member.graph.bias_spans, strict=True):
        if old.stop > old.start:
            weights[new] = member.weights[old]
    return Member(GraphDynamics(graph), weights)


def _fold_offsets(graph: Graph, weights: Floats, input_zero: Floats, target_zero: Floats) -> None:
    """A centred signal is pyrenn's plus the signal for zero, so that constant joins the biases."""
    zeros = {INPUT: input_zero, graph.output_layer: target_zero}
    for link in graph.links:
        if link.source in zeros:
            weights[graph.bias_spans[link.target]] += zeros[link.source] @ graph.matrix(
                weights, link
            )
    weights[graph.bias_spans[-1]] -= target_zero
