"""How a prediction's time grows with its rows, sequences, members and columns.

The model has what `auto` returns: the median of state-space members, each with an observer, and
intervals that widen with the lead. The first half of each sequence is measured, and corrects the
state. The rest is predicted with a 90% interval. Each size is multiplied by ten in turn.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np

from benchmarks.harness import print_table
from benchmarks.speed.bench import Bench, ms, ratio
from benchmarks.speed.cases import as_columns, mean_seconds
from benchmarks.speed.subject import as_table
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.families.state_space import StateSpace
from netfit_engine.model.aligned import predict_table
from netfit_engine.model.model import Member, Model
from netfit_engine.model.query import Query
from tests.support.graphs import random_weights
from tests.support.models import number, predictor_of, with_random_observers


@dataclass(frozen=True)
class Size:
    rows: int = 2_000
    """Of each sequence."""
    sequences: int = 5
    members: int = 3
    inputs: int = 3
    targets: int = 1


def _model(size: Size, random: np.random.Generator) -> Model:
    graph = StateSpace(states=4, hidden=[8]).graph(size.inputs, size.targets)
    members = tuple(
        Member(GraphDynamics(graph), 0.3 * random_weights(random, graph), "fit", None, 1e-3, 50)
        for _ in range(size.members)
    )
    model = Model(
        tuple(number(f"u{n}") for n in range(size.inputs)),
        tuple(number(f"y{n}") for n in range(size.targets)),
        members,
        min_history=10,
        held_out_errors=np.linspace([0.0] * size.targets, 2.0, 500),
        combine="median",
        error_scales=np.repeat([[1.0, 0.1], [100.0, 0.5]], [1, size.targets], axis=1),
    )
    return with_random_observers(random, model)


def _seconds(size: Size, seconds: float) -> float:
    random, rows = np.random.default_rng(0), size.rows * size.sequences
    columns = as_columns(*(random.normal(size=(rows, n)) for n in (size.inputs, size.targets)))
    columns["run"] = np.arange(float(size.sequences)).repeat(size.rows)
    predictor, roles = predictor_of(_model(size, random)), ColumnRoles(sequence_column="run")
    query = Query(as_table(columns), warmup=size.rows // 2, interval=0.9)
    return mean_seconds(lambda: predict_table(predictor, query, roles), seconds)


def growth(bench: Bench) -> None:
    """A prediction with correction and intervals, at ten times each size"""
    usual = Size(rows=100) if bench.brief else Size()

    def rows() -> Iterator[list[object]]:
        first = _seconds(usual, bench.seconds / 4)
        yield [usual, ms(first), ""]
        for name in (field.name for field in fields(Size)):
            larger = replace(usual, **{name: 10 * getattr(usual, name)})
            seconds = _seconds(larger, bench.seconds / 4)
            yield [f"Ten times the {name}", ms(seconds), ratio(seconds, first)]

    print_table(["Size", "ms", "Growth"], rows())
