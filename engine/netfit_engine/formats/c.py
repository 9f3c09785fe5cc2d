"""A model as one C99 file that needs only <math.h> and allocates nothing.

Users' text reaches the file only through `_comment_text`, and never as an identifier.
"""

import re
from collections.abc import Iterable, Iterator
from functools import singledispatch
from importlib.resources import files
from string import Template
from textwrap import indent

import numpy as np

from netfit_engine.activations.formula import X, translate
from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.base.arrays import Floats
from netfit_engine.data.calendar import Calendar
from netfit_engine.data.encoding import CategoryCoding, spans, width
from netfit_engine.data.zones import all_changes
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.dynamics.interface import Dynamics
from netfit_engine.dynamics.observed import Observed
from netfit_engine.equations.dynamics import EquationDynamics
from netfit_engine.formats.c_equations import equations_source
from netfit_engine.formats.runtime import category_codes, first_state
from netfit_engine.graph import INPUT, Graph
from netfit_engine.kernels.observer import FADING, GAP_FRESHNESS
from netfit_engine.model.coder import Coder
from netfit_engine.model.model import Member, Model, labels_of


def dump(model: Model) -> bytes:
    inputs, targets = Coder(model.inputs), Coder(model.targets)
    unscaled = (0, model.input_width - len(inputs.scale))
    arrays = {
        "input_offset": np.pad(inputs.offset, unscaled),
        "input_scale": np.pad(inputs.scale, unscaled, constant_values=1.0),
        "output_offset": targets.offset,
        "output_scale": targets.scale,
        "first_state": first_state(model),
        **{
            f"categories{column}": category_codes(coding)
            for column, coding in enumerate(model.inputs)
            if isinstance(coding, CategoryCoding)
        },
    }
    template = Template(files("netfit_engine.formats").joinpath("model.c.in").read_text("utf-8"))
    return template.substitute(
        legend="\n".join(f" *   {line}" for line in _legend(model)),
        inputs=model.column_count,
        outputs=len(targets.scale),
        state_size=max(model.state_size, 1),
        signals=max(model.input_width, 1),
        member_count=len(model.members),
        is_classifier=int(bool(model.classes)),
        takes_median=int(model.takes_median),
        arrays="\n".join(_array(name, values) for name, values in arrays.items()),
        calendar=_calendar(model.calendar) if model.calendar else "",
        members="\n\n".join(_member(n, member) for n, member in enumerate(model.members)),
        encode=_body(_encode(model)),
        run_members=_body(
            f"member{n}({_at('state', span.start)}, x, y[{n}]);"
            for n, span in enumerate(model.state_spans)
        ),
        correct=_body(_correct(model)),
        fading=FADING,
        gap_freshness=", ".join(map(repr, GAP_FRESHNESS)),
    ).encode()


def _comment_text(text: object) -> str:
    """With no `*`, `/`, `\\`, `?` or line end, which could end or continue a comment."""
    return re.sub(r"[^\w .,:;()\[\]<>=+%#°-]", "_", str(text))


def _legend(model: Model) -> Iterator[str]:
    for column, coding in enumerate(model.inputs):
        yield f"inputs[{column}]: {_comment_text(coding.name)}"
        if isinstance(coding, CategoryCoding):
            for code, label in zip(category_codes(coding), labels_of(coding), strict=True):
                yield f"  {code:.17g} for {_comment_text(label)}"
    if model.calendar:
        clock = "UTC" if model.calendar.time_zone else "as the clock reads"
        yield f"inputs[{len(model.inputs)}]: the time, in seconds since 1970, {clock}"
    prefix = "probability of " if model.classes else ""
    for column, name in enumerate(Coder(model.targets).signal_names):
        yield f"outputs[{column}]: {prefix}{_comment_text(name)}"


def _array(name: str, values: Floats) -> str:
    """C has no empty arrays, so one with no values gets a 1 that nothing depends on."""
    numbers = list(map(repr, values.tolist() or [1.0]))
    lines = "".join(f"    {', '.join(numbers[n : n + 4])},\n" for n in range(0, len(numbers), 4))
    return f"static const double {name}[] = {{\n{lines}}};"


def _at(array: str, offset: int) -> str:
    return f"{array} + {offset}" if offset else array


def _body(statements: Iterable[str]) -> str:
    return indent("\n".join(statements), "    ")


def _encode(model: Model) -> Iterator[str]:
    for column, (coding, span) in enumerate(zip(model.inputs, spans(model.inputs), strict=True)):
        if isinstance(coding, CategoryCoding):
            yield (
                f"if (!one_hot({_at('x', span.start)}, inputs[{column}], categories{column}, "
                f"{coding.width})) return NETFIT_BAD_INPUT;"
            )
        else:
            yield f"x[{span.start}] = inputs[{column}];"
    if model.calendar:
        time, signals = f"inputs[{len(model.inputs)}]", _at("x", width(model.inputs))
        yield f"if (!isfinite({time})) return NETFIT_BAD_INPUT;"
        yield f"read_calendar({signals}, {time});"


def _calendar(calendar: Calendar) -> str:
    changes, offsets = all_changes(calendar.time_zone)
    arrays = {"clock_changes": changes, "clock_offsets": offsets}
    arrays |= {f"{profile.season}_profile": profile.table.ravel() for profile in calendar.profiles}
    template = Template(files("netfit_engine.formats").joinpath("calendar.c.in").read_text("utf-8"))
    return template.substitute(
        arrays="\n".join(_array(name, values) for name, values in arrays.items()),
        width=calendar.width,
        change_count=len(changes),
        profiles=_body(
            f"add_profile(x, time - {p.origin!r}, {p.period:.1f}, {p.seconds!r}, {p.count}, "
            f"{p.season}_profile);"
            for p in calendar.profiles
        ),
    )


def _correct(model: Model) -> Iterator[str]:
    for number, (member, span) in enumerate(zip(model.members, model.state_spans, strict=True)):
        graph, state = member.plant.graph, _at("state", span.start)
        if isinstance(member.dynamics, Observed):
            yield f"observe({state}, {member.dynamics.state_size}, gains{number}, signals);"
        elif graph and graph.lags[graph.output_layer] and not model.classes:
            newest = span.start + graph.state_spans[graph.output_layer].start
            yield f"replay({_at('state', newest)}, signals);"


def _member(number: int, member: Member) -> str:
    definitions, statements = _plant(member.plant, member.weights, number)
    arrays = {}
    if isinstance(member.dynamics, Observed):
        gains, fast, slow, limits = member.dynamics.observer
        arrays = {f"gains{number}": gains.ravel(), f"limits{number}": limits}
        own = _at("state", member.plant.state_size)
        statements.append(f"add_disturbance({own}, {fast!r}, {slow!r}, limits{number}, y);")
    return (
        f"{definitions}\n\n"
        + "".join(f"{_array(name, values)}\n\n" for name, values in arrays.items())
        + f"static void member{number}(double *state, const double *x, double *y)\n"
        + f"{{\n{_body(statements)}\n}}"
    )


@singledispatch
def _plant(plant: Dynamics, weights: Floats, number: int) -> tuple[str, list[str]]:
    """What a member's step needs defined, and its statements."""
    raise NotImplementedError


@_plant.register
def _equations(plant: EquationDynamics, weights: Floats, number: int) -> tuple[str, list[str]]:
    return equations_source(plant, weights).rstrip(), ["run_equations(state, x, y);"]


@_plant.register
def _layers(plant: GraphDynamics, weights: Floats, number: int) -> tuple[str, list[str]]:
    name = f"weights{number}"
    return _array(name, weights), list(_graph_statements(plant.graph, name))


def _graph_statements(graph: Graph, weights: str) -> Iterator[str]:
    names = {INPUT: "x", **{n: f"h{n}" for n in range(graph.output_layer)}, graph.output_layer: "y"}
    for hidden in range(graph.output_layer):
        yield f"double {names[hidden]}[{graph.size(hidden)}];"
    yield f"(void)state, (void)x, (void){weights};"
    for target, (layer, bias) in enumerate(zip(graph.layers, graph.bias_spans, strict=True)):
        signal, each = names[target], f"for (long i = 0; i < {layer.size}; i++)"
        yield f"{each} {signal}[i] = {f'{weights}[{bias.start} + i]' if layer.bias else '0.0'};"
        for link in graph.links:
            if link.target == target:
                size = graph.size(link.source)
                lagged = graph.state_spans[link.source].start + (link.delay - 1) * size
                source = _at("state", lagged) if link.delay else names[link.source]
                matrix = _at(weights, link.span.start)
                yield f"add_product({signal}, {layer.size}, {source}, {size}, {matrix});"
        if (formula := ACTIVATIONS[layer.activation].value) != X:
            code = translate(formula, {X: f"{signal}[i]"}, repr, lambda op, xs: op.c.format(*xs))
            yield f"{each} {signal}[i] = {code};"
    for source_layer, lags in graph.lags.items():
        if lags:
            past = _at("state", graph.state_spans[source_layer].start)
            yield f"remember({past}, {lags}, {names[source_layer]}, {graph.size(source_layer)});"
