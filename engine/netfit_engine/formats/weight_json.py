"""Models to and from the weight JSON. A round trip keeps every bit."""

from collections import Counter
from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np
import orjson
from pydantic import TypeAdapter, ValidationError

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput, json_pointer
from netfit_engine.base.limits import Limits
from netfit_engine.data.clock import Clock
from netfit_engine.data.encoding import CategoryCoding, Coding, NumberCoding, listing, width
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.dynamics.interface import Dynamics
from netfit_engine.dynamics.observed import Observed
from netfit_engine.equations.dynamics import EquationDynamics
from netfit_engine.families.registry import FAMILIES
from netfit_engine.formats.checks import SMALLER, check_columns, check_delay, check_size, wrong
from netfit_engine.formats.weight_document import VERSION_2_FIELDS, MemberDocument, WeightDocument
from netfit_engine.formats.weight_equations import fitted_document, fitted_plant
from netfit_engine.graph import INPUT, Connection, Graph, Layer
from netfit_engine.kernels.observer import GAPS, PARTS, Observer
from netfit_engine.model.domain import MOST_AXES, Domain, Ellipsoid, Hole
from netfit_engine.model.estimates import Parameters
from netfit_engine.model.model import Member, Model, SteadyGains

FORMAT = "netfit-weights"
_VALUES_BESIDE_WEIGHTS = 5_000_000
_GAINS: TypeAdapter[SteadyGains | None] = TypeAdapter(SteadyGains | None)
_UNLIMITED = Limits(**dict.fromkeys(Limits.model_fields, 2**62))


def dump(model: Model) -> bytes:
    errors = model.held_out_errors
    clock = model.clock.model_dump(exclude_defaults=True)
    members = [_member_document(member) for member in model.members]
    document: dict[str, object] = {
        "format": FORMAT,
        "version": 2 if _units(model.inputs + model.targets) else 1,
        "inputs": [_line(coding.model_dump()) for coding in model.inputs],
        "targets": [_line(coding.model_dump()) for coding in model.targets],
        "min_history": int(model.min_history),
        "combine": "median" if model.takes_median else "mean",
        "clock": _line(clock) if clock else None,
        "members": members,
        "held_out_errors": None if errors is None else _line(errors),
        "domain": model.domain and _domain_document(model.domain),
        "error_scales": None if model.error_scales is None else _line(model.error_scales),
        "steady_gain": _GAINS.dump_python(model.steady_gain),
        "feedback": model.feedback or None,
        "calendar": model.calendar and _line(model.calendar.model_dump()),
        "parameters": _estimates_document(model.parameters),
        "initial_states": _estimates_document(model.initial_states),
        "learned": model.learned and [_line(term.model_dump()) for term in model.learned],
    }
    for part in (document, *members):
        for field in VERSION_2_FIELDS & part.keys():
            if part[field] is None:
                del part[field]
            else:
                document["version"] = 2
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def _line(value: object) -> orjson.Fragment:
    """Keeps a value on one line of the indented document."""
    return orjson.Fragment(
        orjson.dumps(value, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY)
    )


def _domain_document(domain: Domain) -> dict[str, object]:
    fields = {name: _line(getattr(domain, name)) for name in ("outputs", "low", "high", "scale")}
    parts = {name: list(map(_line, getattr(domain, name))) for name in ("ellipsoids", "holes")}
    return {**fields, **parts}


def _observer_document(dynamics: Dynamics) -> dict[str, object] | None:
    if not isinstance(dynamics, Observed):
        return None
    fields = dynamics.observer._asdict()
    if dynamics.start_rows:
        fields["start_rows"] = dynamics.start_rows
    return {name: _line(value) for name, value in fields.items()}


def _estimates_document(estimates: Parameters | None) -> dict[str, object] | None:
    if estimates is None:
        return None
    return {name: _line(estimate.model_dump()) for name, estimate in estimates.items()}


def _member_document(member: Member) -> dict[str, object]:
    return {
        "network": member.network and _line(member.network.model_dump()),
        "history": member.history,
        "state_penalty": float(member.state_penalty),
        "fit_window": int(member.fit_window),
        **_plant_document(member.plant, np.ascontiguousarray(member.weights)),
        "observer": _observer_document(member.dynamics),
    }


@singledispatch
def _plant_document(plant: Dynamics, weights: Floats) -> dict[str, object]:
    raise NotImplementedError


@_plant_document.register
def _equations_document(plant: EquationDynamics, weights: Floats) -> dict[str, object]:
    return {"fitted": {name: _line(x) for name, x in fitted_document(plant, weights).items()}}


@_plant_document.register
def _graph_document(plant: GraphDynamics, weights: Floats) -> dict[str, object]:
    graph = plant.graph
    rows = {
        (link.source, link.target, link.delay): [_line(row) for row in graph.matrix(weights, link)]
        for link in graph.links
    }
    return {
        "layers": [
            {
                "size": layer.size,
                "activation": layer.activation,
                "bias": _line(weights[span]) if layer.bias else None,
            }
            for layer, span in zip(graph.layers, graph.bias_spans, strict=True)
        ],
        "connections": [
            {
                "source": "input" if c.source == INPUT else c.source,
                "target": c.target,
                "delays": _line(c.delays),
                "matrices": [rows.get((c.source, c.target, delay), []) for delay in c.delays],
            }
            for c in graph.connections
        ],
    }


def load(data: bytes, limits: Limits = _UNLIMITED) -> Model:
    """Validates all of it. Raises InvalidInput with a pointer into the document.

    Only a model that netfit has stored is loaded with no limits: lowering one must not lose it.
    """
    document = _parse(data, limits)
    _check_version(document)
    inputs, targets = tuple(document.inputs), tuple(document.targets)
    _check_codings(inputs, targets, limits)
    if document.combine != "mean" and isinstance(targets[0], CategoryCoding):
        raise wrong("/combine", "a classifier takes the mean of its members' probabilities")
    if isinstance(targets[0], CategoryCoding) and any(m.observer for m in document.members):
        raise wrong("/members", "a label cannot correct a classifier. Remove each `observer`")
    parts = [(member, f"/members/{number}") for number, member in enumerate(document.members)]
    plants: list[tuple[Dynamics, Floats]]
    if any(member.fitted for member in document.members):
        plants = [fitted_plant(document, limits)]
    else:
        graphs = [
            _graph(part, _input_width(document), width(targets), limits, at) for part, at in parts
        ]
        check_size(graphs, limits)
        pairs = zip(graphs, document.members, strict=True)
        plants = [(GraphDynamics(graph), _weights(part, graph)) for graph, part in pairs]
    members = tuple(
        Member(
            _dynamics(part, plant, at),
            weights,
            part.history,
            part.network,
            part.state_penalty,
            part.fit_window,
        )
        for (plant, weights), (part, at) in zip(plants, parts, strict=True)
    )
    return Model(
        inputs,
        targets,
        members,
        min_history=document.min_history,
        held_out_errors=_held_out_errors(document),
        combine=document.combine,
        domain=_domain(document),
        clock=_clock(document),
        error_scales=_error_scales(document),
        steady_gain=document.steady_gain,
        feedback=bool(document.feedback),
        calendar=document.calendar,
        parameters=document.parameters,
        initial_states=document.initial_states,
        learned=document.learned,
    )


def _parse(data: bytes, limits: Limits) -> WeightDocument:
    values = data.count(b",")
    found = f"The file holds about {values:,} weights"
    limits.check("max_weights", values - _VALUES_BESIDE_WEIGHTS, found=found, mend=SMALLER)
    try:
        return WeightDocument.model_validate_json(data, strict=True)
    except ValidationError as error:
        faults = error.errors(include_url=False)
    by_field = {fault["loc"]: fault for fault in faults}
    if ("format",) in by_field or () in by_field:
        cause = by_field[()]["msg"] if () in by_field else f'It lacks "format": "{FORMAT}"'
        raise InvalidInput(
            f"This is not a netfit weight JSON. {cause}. Use a model's export in the format `json`."
        )
    if ("version",) in by_field:
        raise InvalidInput(
            "This netfit reads versions 1 and 2 of the weight JSON, and the file has another. "
            "Import it with the release of netfit that wrote it, or a later one.",
            "/version",
        )
    pointer = _pointer(faults[0]["loc"])
    raise InvalidInput(f"The weight JSON is wrong at {pointer}: {faults[0]['msg']}.", pointer)


def _pointer(location: Sequence[int | str]) -> str:
    """Pydantic's location, less the names of the union members that it tried."""
    tried = ("NumberCoding", "CategoryCoding", *FAMILIES)
    steps = [str(step)[:80] for step in location if step not in tried and "[" not in str(step)]
    return json_pointer(steps)


def _units(codings: Sequence[Coding]) -> list[str]:
    return [c.unit for c in codings if isinstance(c, NumberCoding) and c.unit is not None]


def _input_width(document: WeightDocument) -> int:
    is_timed = bool(document.clock and document.clock.continuous)
    return width(document.inputs) + is_timed + (document.calendar.width if document.calendar else 0)


def _clock(document: WeightDocument) -> Clock:
    clock = document.clock or Clock()
    if clock.holds is not None and len(clock.holds) != len(document.inputs):
        raise wrong("/clock/holds", "it must hold one number for each input")
    if (isinstance(clock.step, str) or clock.time_zone) and not clock.dates:
        raise wrong("/clock/dates", "a calendar step or a time zone needs it to be true")
    if clock.continuous and not document.members[0].fitted:
        raise wrong("/clock/continuous", "only equations take times as they are")
    if document.calendar and not (clock.dates and clock.time_column):
        raise wrong("/clock", "a `calendar` needs a `time_column` of `dates`")
    return clock


def _check_version(document: WeightDocument) -> None:
    if document.version == 1 and _units(document.inputs + document.targets):
        raise wrong("/version", "version 1 has no `unit`. Set it to 2")
    members = ((f"/members/{number}", member) for number, member in enumerate(document.members))
    for at, part in (("", document), *members):
        if document.version == 1 and (newer := VERSION_2_FIELDS & part.model_fields_set):
            raise wrong(f"{at}/{min(newer)}", "version 1 has no such field. Set `version` to 2")


def _repeated(items: Sequence[Any]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]


def _check_codings(inputs: Sequence[Coding], targets: Sequence[Coding], limits: Limits) -> None:
    check_columns(len(inputs) + len(targets), limits)
    if names := _repeated([coding.name for coding in (*inputs, *targets)]):
        raise wrong("/inputs", f"{listing(names)} names two columns. Give each its own name")
    if len(targets) > 1 and any(isinstance(coding, CategoryCoding) for coding in targets):
        raise wrong("/targets", "a classifier has one target. Remove the others")
    for field, codings in (("inputs", inputs), ("targets", targets)):
        for number, coding in enumerate(codings):
            at = f"/{field}/{number}"
            if isinstance(coding, CategoryCoding):
                found = f"Column {coding.name[:80]!r} has {coding.width:,} categories"
                limits.check("max_categories", coding.width, found=found, mend=SMALLER, pointer=at)
                if not coding.categories or _repeated(coding.categories):
                    raise wrong(f"{at}/categories", "list one or more categories, each once")
            elif coding.min is not None and coding.max is not None and coding.min > coding.max:
                raise wrong(f"{at}/min", "`min` must not exceed `max`")


def _graph(member: MemberDocument, inputs: int, outputs: int, limits: Limits, at: str) -> Graph:
    layers = tuple(Layer(x.size, x.activation, x.bias is not None) for x in member.layers)
    if member.history == "known":
        raise wrong(f"{at}/history", "only equations can know their first state")
    if not layers or layers[-1].size != outputs:
        raise wrong(f"{at}/layers", f"the last layer must have the targets' {outputs} signals")
    for number, layer in enumerate(member.layers):
        if layer.bias is not None and len(layer.bias) != layer.size:
            raise wrong(f"{at}/layers/{number}/bias", f"it must hold {layer.size} numbers")
    connections = tuple(
        Connection(INPUT if c.source == "input" else c.source, c.target, tuple(c.delays))
        for c in member.connections
    )
    if _repeated([(c.source, c.target, delay) for c in connections for delay in c.delays]):
        raise wrong(f"{at}/connections", "a source reaches a target twice with one delay")
    try:
        graph = Graph(inputs, layers, connections)
    except ValueError as error:
        raise wrong(f"{at}/connections", str(error)) from None
    for number, (connection, part) in enumerate(zip(connections, member.connections, strict=True)):
        check_delay(max(connection.delays), limits, f"{at}/connections/{number}/delays")
        rows, columns = graph.size(connection.source), graph.size(connection.target)
        if len(part.matrices) != len(part.delays) or any(
            len(matrix) != rows or set(map(len, matrix)) - {columns} for matrix in part.matrices
        ):
            raise wrong(
                f"{at}/connections/{number}/matrices",
                f"each delay needs one matrix of {rows} rows and {columns} columns",
            )
    if member.network and not member.network.builds(graph):
        raise wrong(
            f"{at}/network", "it describes other layers or connections. Correct it or make it null"
        )
    return graph


def _dynamics(member: MemberDocument, plant: Dynamics, at: str) -> Dynamics:
    observer, targets = member.observer, plant.outputs
    if observer is None:
        return plant
    at = f"{at}/observer"
    if len(observer.gains) != targets or member.history == "zero":
        raise wrong(at, "it needs gains for each target, and a `history` of replay or fit")
    shape = (len(GAPS), plant.state_size + len(PARTS) * targets)
    gains = np.array([_array(rows, shape, f"{at}/gains") for rows in observer.gains])
    limits = _array(observer.slow_limits, (targets,), f"{at}/slow_limits")
    decays = observer.fast_decay, observer.slow_decay
    return Observed(plant, Observer(gains, *decays, limits), observer.start_rows)


def _error_scales(document: WeightDocument) -> Floats | None:
    if (rows := document.error_scales) is None:
        return None
    scales = _array(rows, (len(rows), 1 + len(document.targets)), "/error_scales")
    if (np.diff(scales[:, 0]) <= 0).any():
        raise wrong("/error_scales", "the leads must ascend")
    return scales


def _weights(member: MemberDocument, graph: Graph) -> Floats:
    weights = np.empty(graph.weight_count)
    matrices = {
        (connection.source, connection.target, delay): matrix
        for connection, part in zip(graph.connections, member.connections, strict=True)
        for delay, matrix in zip(part.delays, part.matrices, strict=True)
    }
    for link in graph.links:
        graph.matrix(weights, link)[:] = matrices[link.source, link.target, link.delay]
    for layer, span in zip(member.layers, graph.bias_spans, strict=True):
        weights[span] = layer.bias or []
    return weights


def _held_out_errors(document: WeightDocument) -> Floats | None:
    rows, targets = document.held_out_errors, len(document.targets)
    if rows is None:
        return None
    if set(map(len, rows)) != {targets}:
        raise wrong("/held_out_errors", f"give rows of {targets} errors, or null")
    errors = np.array(rows)
    if (errors[1:] < errors[:-1]).any():
        raise wrong("/held_out_errors", "each target's errors must ascend")
    return errors


def _domain(document: WeightDocument) -> Domain | None:
    if (domain := document.domain) is None:
        return None
    numbers = [n for n, coding in enumerate(document.targets) if isinstance(coding, NumberCoding)]
    if _repeated(domain.outputs) or not set(domain.outputs) <= set(numbers):
        raise wrong("/domain/outputs", "list numeric targets, counted from 0, each once")
    columns, rank = _input_width(document) + len(domain.outputs), len(domain.ellipsoids[0].axes)
    low, high, scale = (
        _array(getattr(domain, name), (columns,), f"/domain/{name}")
        for name in ("low", "high", "scale")
    )
    if (low >= high).any():
        raise wrong("/domain/low", "each number must be less than its `high`")
    ellipsoids = []
    for number, part in enumerate(domain.ellipsoids):
        at = f"/domain/ellipsoids/{number}"
        centre = _array(part.centre, (columns,), f"{at}/centre")
        axes = _array(part.axes, (min(rank, columns, MOST_AXES), columns), f"{at}/axes")
        radii = _array(part.radii, (rank + 1,), f"{at}/radii")
        if np.abs(axes).max() > 2.0 or not np.allclose(axes @ axes.T, np.eye(rank), atol=1e-4):
            raise wrong(f"{at}/axes", "they must be orthogonal, and each of length 1")
        if radii.max() > radii[0]:
            raise wrong(f"{at}/radii", "the first must be the longest")
        ellipsoids.append(Ellipsoid(centre, axes, radii))
    holes = []
    for number, hole in enumerate(domain.holes):
        at = f"/domain/holes/{number}"
        if _repeated(hole.columns) or max(hole.columns) >= columns:
            raise wrong(f"{at}/columns", "list a point's signals, counted from 0, each once")
        centre = _array(hole.centre, (len(hole.columns),), f"{at}/centre")
        holes.append(Hole(tuple(hole.columns), centre, hole.radius))
    return Domain(tuple(domain.outputs), low, high, scale, ellipsoids, holes)


def _array(values: list[Any], shape: tuple[int, ...], pointer: str) -> Floats:
    """A vector or a matrix, which must have this shape."""
    if len(values) != shape[0] or (len(shape) == 2 and set(map(len, values)) - {shape[1]}):
        raise wrong(pointer, f"it must hold {' rows of '.join(map(str, shape))} numbers")
    return np.array(values, np.float64).reshape(shape)
