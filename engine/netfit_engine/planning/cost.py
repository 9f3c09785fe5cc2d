"""What a job costs: the memory that it needs, and the restarts that it can afford."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.base.machine import usable_cores
from netfit_engine.data.columns import named
from netfit_engine.data.table import Table
from netfit_engine.dynamics.interface import Dynamics
from netfit_engine.families.mlp import Mlp
from netfit_engine.families.narx import Narx
from netfit_engine.model.model import Model
from netfit_engine.optimizers.interface import ProblemSize
from netfit_engine.optimizers.registry import ALGORITHMS
from netfit_engine.planning.columns import Columns
from netfit_engine.planning.grid import blaming
from netfit_engine.planning.method import Draft
from netfit_engine.planning.plan import AutoSearch, GridSearch, InitialModel, Method, SingleFit
from netfit_engine.planning.request import Auto
from netfit_engine.training.schedules.state_space import SERIES_HORIZON

_VECTORS = 40  # weights, gradients, steps, the best so far and L-BFGS's pairs
_LIGHTEST = "lbfgs"
_SEQUENCE_FLOATS = 150
_SIGNAL_FLOATS = 500
"""For the Python objects that describe each."""
_SAMPLED_FLOATS = 2**24
"""The most for all that works on a chunk or a sample of the rows, such as a first linear model."""
_CANDIDATE_BYTES = 2**29
"""What `auto` may spend on a network, beyond its data."""
_CHOOSING_FLOATS = 7
"""For each row of the data, used or not, while the rows are chosen and put in order."""
_GRID_FLOATS = 16
"""The same while gaps are filled for time steps. Each column that has some takes one more."""


def check_data_memory(
    columns: Columns, tables: Sequence[Table], limits: Limits, *, dynamic: bool
) -> None:
    """Before any value is read, refuse data that no network could train on within the limit."""
    names, rows = columns.inputs + columns.targets, sum(table.rows for table in tables)
    gaps = sum(column.summary.missing for name in names for column in named(name, tables))
    samples = max(rows - gaps, 0) * _row_floats(len(columns.inputs), len(columns.targets))
    gappy = sum(any(c.summary.missing for c in named(name, tables)) for name in names)
    choosing = _GRID_FLOATS + gappy if dynamic and gappy else _CHOOSING_FLOATS
    needed = 8 * max(samples, choosing * rows)
    found = f"{rows:,} rows of {len(names):,} columns need at least {needed:,} bytes of memory"
    mend = "Use fewer rows or columns"
    limits.check("max_job_memory_bytes", needed, found=found, mend=mend, pointer="/data")


def _row_floats(inputs: int, outputs: int) -> int:
    """The samples, a copy without the reserved rows, the outputs and errors of a pass, and one
    column on its way in."""
    return 2 * inputs + 5 * outputs + 4


class DataSize(NamedTuple):
    rows: int
    sequences: int
    horizon: int | None


class Memory(NamedTuple):
    bytes: int
    """At the peak, on the threads that it gets on this machine."""
    max_threads: int | None
    """More would pass the limit. None where a thread needs no memory of its own."""


def costed(
    draft: Draft, initial: Model | None, widths: tuple[int, int], data: DataSize, limits: Limits
) -> tuple[Method, Memory]:
    """The method with its restarts, and the memory that its largest candidate needs."""
    if isinstance(draft.network, Auto):  # it tries only what fits, so the least must fit
        smallest = (
            Narx(hidden=[], input_delays=[0, 1], output_delays=[1]) if draft.dynamic else Mlp()
        )
        least = _checked_memory([smallest.dynamics(*widths)], _LIGHTEST, 1, data, limits).bytes
        most = min(2 * least + _CANDIDATE_BYTES, limits.max_job_memory_bytes)
        return AutoSearch(training=draft.training, max_memory_bytes=most), Memory(most, None)
    affordable, needs = [], []
    for (values, network, training), _ in draft.needs:
        runs = 1
        if isinstance(network, InitialModel):
            assert initial
            members = [member.dynamics for member in initial.members]
        else:
            network.check_widths(*widths)
            members = [network.dynamics(*widths)]
            if not network.is_linear:
                usual = default_restarts(members[0], data.rows, training.algorithm)
                runs = network.default_restarts(data.rows) or usual
                affordable.append(runs)
        with blaming(values):
            _check_algorithm(members, training.algorithm)
            runs = training.restarts or runs
            needs.append(_checked_memory(members, training.algorithm, runs, data, limits))
    max_threads = min((need.max_threads for need in needs if need.max_threads), default=None)
    memory = Memory(max(need.bytes for need in needs), max_threads)
    filled = draft.training.filled(restarts=draft.training.restarts or min(affordable, default=1))
    if draft.values:
        return GridSearch(network=draft.network, training=filled, values=draft.values), memory
    return SingleFit(network=draft.network, training=filled), memory


def _check_algorithm(members: Sequence[Dynamics], algorithm: str) -> None:
    is_suited = all(dynamics.has_minibatches for dynamics in members)
    if ALGORITHMS[algorithm].traits.takes_minibatches and not is_suited:
        raise InvalidInput(
            f"`{algorithm}` shuffles the rows, so it trains only static layered networks. Remove "
            f"`algorithm` or, for a large network, set it to `{_LIGHTEST}`.",
            "/training/algorithm",
        )


def default_restarts(dynamics: Dynamics, rows: int, algorithm: str) -> int:
    """By the cost of an iteration and never by timing, so that a seed repeats its model."""
    if ALGORITHMS[algorithm].traits.takes_minibatches:
        return _taper(5, rows * dynamics.weight_count, 2e8, 5e9)
    cost = rows * dynamics.weight_count**2
    if dynamics.memory:
        return _taper(3, cost, 5e7, 3e8)
    # Tiny networks are the likeliest to end in a poor minimum, and their runs cost nothing.
    return 12 if cost < 1e6 else _taper(5, cost, 3e9, 2e10)


def _taper(most: int, cost: float, start: float, end: float) -> int:
    share = log(max(cost, start) / start) / log(end / start)
    return max(1, round(most - share * (most - 1)))


def _checked_memory(
    members: Sequence[Dynamics], algorithm: str, restarts: int, data: DataSize, limits: Limits
) -> Memory:
    """An estimate for these members. They are refused only if one thread passes the limit."""
    largest = max(members, key=lambda dynamics: dynamics.weight_count)
    weights, runs = largest.weight_count, len(members) * restarts
    limits.check(
        "max_weights",
        weights,
        found=f"The network has {weights:,} weights",
        mend="Use fewer inputs, delays or hidden nodes",
        pointer="/network/hidden",
    )
    needed = training_bytes(largest, algorithm, data, runs)
    found = f"Training {weights:,} weights on {data.rows:,} rows with `{algorithm}`"
    size = f"{needed / 2**30:,.1f} GiB of memory"
    mend, pointer = "Use fewer rows, columns or weights", "/data"
    if ALGORITHMS[algorithm].traits.is_dense:
        lighter = f"Set `algorithm` to `{_LIGHTEST}`, which holds no dense matrix"
        limits.check(
            "max_dense_weights",
            weights,
            found=f"{found} would need about {size}. It has too many weights for that algorithm",
            mend=lighter,
            pointer="/training/algorithm",
        )
        if training_bytes(largest, _LIGHTEST, data, runs) <= limits.max_job_memory_bytes:
            mend, pointer = lighter, "/training/algorithm"
    found = f"{found} would need about {size} ({needed:,} bytes)"
    limits.check("max_job_memory_bytes", needed, found=found, mend=mend, pointer=pointer)
    each = training_bytes(largest, algorithm, data, runs, threads=2) - needed
    if not each:
        return Memory(needed, None)
    max_threads = 1 + (limits.max_job_memory_bytes - needed) // each
    return Memory(needed + each * (min(max_threads, usable_cores()) - 1), max_threads)


def training_bytes(
    dynamics: Dynamics, algorithm: str, data: DataSize, runs: int, threads: int = 1
) -> int:
    """At the peak of a job, from its samples to its assessment."""
    weights, carried = dynamics.weight_count, dynamics.state_size if dynamics.is_recurrent else 0
    inputs, outputs, learned = dynamics.inputs, dynamics.outputs, 0
    if dynamics.has_hidden_state:  # each sequence, or each piece of one, may learn its start
        horizon = data.horizon or (None if inputs else SERIES_HORIZON)
        pieces = data.sequences + (data.rows // (horizon + 1) if horizon else 0)
        learned = pieces * carried
    size = ProblemSize(weights, data.rows * outputs, carried, runs, threads, learned)
    floats = ALGORITHMS[algorithm].matrix_floats(size)
    floats += _VECTORS * (weights + learned) * runs + 4 * learned * carried
    floats += data.rows * _row_floats(inputs, outputs) * (3 if dynamics.memory else 1)
    floats += data.rows * dynamics.row_floats
    floats += _SEQUENCE_FLOATS * data.sequences + _SIGNAL_FLOATS * (inputs + outputs)
    floats += min(_SAMPLED_FLOATS, 200 * data.rows * (inputs + outputs + weights))
    return 8 * floats
