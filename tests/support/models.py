"""Whole models for tests: drawn at random, or small enough to work out by hand."""

from dataclasses import replace

import numpy as np

from netfit_engine.base.limits import Limits
from netfit_engine.data.calendar import Calendar, Profile
from netfit_engine.data.clock import Clock
from netfit_engine.data.encoding import CategoryCoding, NumberCoding, width
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.dynamics.observed import Observed
from netfit_engine.families.narx import Narx
from netfit_engine.graph import Graph
from netfit_engine.kernels.observer import GAPS, PARTS, Observer
from netfit_engine.model.model import Member, Model
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import Query
from tests.support.graphs import random_graph, random_weights


def predictor_of(model, **limits):
    return Predictor(model, "m1", Limits(**limits))


def predict(model, inputs=None, **options):
    return predictor_of(model).predict(Query(inputs, **options))


def number(name, offset=0.0, scale=1.0, **extent):
    return NumberCoding(name=name, offset=offset, scale=scale, **extent)


def linear_model(input_gains=None, output_gains=None, constant=0.0, *, u=None, y=None):
    """y[t] = constant + Σ gain · u[t − delay] + Σ gain · y[t − delay], whatever the codings."""
    input_gains, output_gains = input_gains or {}, output_gains or {}
    u, y = u or number("u"), y or number("y")
    network = Narx(hidden=[], input_delays=list(input_gains), output_delays=list(output_gains))
    bias = constant + sum(input_gains.values()) * u.offset
    bias += (sum(output_gains.values()) - 1) * y.offset
    weights = [gain * u.scale / y.scale for gain in input_gains.values()]
    weights += [*output_gains.values(), bias / y.scale]
    graph = network.graph(int(bool(input_gains)), 1)
    member = Member(GraphDynamics(graph), np.array(weights, dtype=float), network=network)
    return Model((u,) if input_gains else (), (y,), (member,), graph.memory)


def median_with_a_runaway():
    """Three members with the poles 0.5, -1e30 and 0.25. The second soon overflows."""
    models = [linear_model({0: 1.0}, {1: pole}) for pole in (0.5, -1e30, 0.25)]
    return replace(models[0], members=tuple(m.members[0] for m in models), combine="median")


def random_number(rng, name):
    return number(name, float(rng.normal(0, 5)), float(rng.uniform(0.2, 4)))


def random_model(rng, *, dynamic, classifier=False, categories=True, modes=None, activations=None):
    """One to four members, each with its own graph and history mode."""
    inputs = [random_number(rng, f"u{n}") for n in range(rng.integers(0 if dynamic else 1, 4))]
    for coding in (
        CategoryCoding(name="colour", categories=["blue", "green", "red"]),
        CategoryCoding(name="gear", categories=[-1.0, 2.5]),
    ):
        if categories and rng.random() < 0.3:
            inputs.insert(rng.integers(len(inputs) + 1), coding)
    targets = [random_number(rng, f"y{n}") for n in range(rng.integers(1, 4))]
    if classifier:
        targets = [CategoryCoding(name="kind", categories=["a", "b", "c"])]
    members = []
    for place in range(rng.integers(1, 5)):
        recurrent = dynamic and (place == 0 or rng.random() < 0.8)
        drawn = random_graph(rng, recurrent=recurrent, activations=activations)
        layers = (*drawn.layers[:-1], replace(drawn.layers[-1], size=width(targets)))
        graph = Graph(width(inputs), layers, drawn.connections)
        mode = str(rng.choice(modes or ["replay", "fit", "zero"]))
        members.append(
            Member(GraphDynamics(graph), random_weights(rng, graph), mode, None, 1e-3, 8)
        )
    combine = "mean" if classifier or rng.random() < 0.6 else "median"
    return Model(tuple(inputs), tuple(targets), tuple(members), 6 * dynamic, combine=combine)


def _with_random_calendar(rng, model, zone=None):
    """Its last input, a number, gives way to a calendar on hourly steps."""
    profiles = [
        Profile(season=season, origin=-1800, seconds=seconds, values=rng.normal(size=(1, count)))
        for season, seconds, count in (("day", 3600, 24), ("week", 7200, 84), ("year", 86400, 366))
    ]
    step = 3600 if model.is_dynamic else None
    clock = Clock(time_column="time", dates=True, step=step, time_zone=zone)
    calendar = Calendar(time_zone=zone, profiles=profiles)
    return replace(model, inputs=model.inputs[:-1], clock=clock, calendar=calendar)


def random_calendar_model(rng, *, dynamic, zone=None):
    while True:
        model = random_observed_model(rng) if dynamic else random_model(rng, dynamic=False)
        if len(model.inputs) > (not dynamic) and isinstance(model.inputs[-1], NumberCoding):
            return _with_random_calendar(rng, model, zone)


def random_rows(rng, codings, count):
    """Rows as a user sends them."""
    return [
        [
            coding.categories[rng.integers(coding.width)]
            if isinstance(coding, CategoryCoding)
            else coding.offset + coding.scale * float(rng.normal())
            for coding in codings
        ]
        for _ in range(count)
    ]


def as_numbers(model, rows):
    def code(coding, value):
        return coding.categories.index(value) if isinstance(value, str) else value

    return np.array([list(map(code, model.inputs, row)) for row in rows], dtype=float)


def future(model, rows):
    """The fields of a query for these rows, for a model with or without inputs."""
    return {"inputs": rows} if model.inputs else {"steps": len(rows)}


def with_random_observers(rng, model):
    """Gains that are small enough for runs to stay finite, and limits that are often passed."""
    members = []
    for member in model.members:
        plant = member.dynamics
        shape = (plant.outputs, len(GAPS), plant.state_size + len(PARTS) * plant.outputs)
        observer = Observer(rng.uniform(0, 0.1, shape), 0.9, 0.99, rng.uniform(0, 0.2, shape[0]))
        members.append(replace(member, dynamics=Observed(plant, observer)))
    return replace(model, members=tuple(members))


def random_observed_model(rng, **options):
    model = random_model(rng, dynamic=True, modes=["replay", "fit"], **options)
    return with_random_observers(rng, model)


def gappy_measurements(rng, model, count):
    """In the targets' units, with gaps of every length."""
    measured = np.array(random_rows(rng, model.targets, count))
    measured[rng.random(measured.shape) < 0.4] = np.nan
    for start, length in ((20, 5), (30, 20), (55, 60), (120, 170)):
        measured[start : start + length] = np.nan
    measured[0] = [target.offset for target in model.targets]
    return measured
