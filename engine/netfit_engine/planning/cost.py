"""What a job costs: the memory that it needs, and the restarts that it can afford."""

import os
from collections.abc import Sequence
from math import log

from netfit_engine.limits import Limits
from netfit_engine.network.graph import Graph
from netfit_engine.spec import Training

_VECTORS = 40  # weights, gradients, steps, the best so far and L-BFGS's pairs


def default_restarts(graph: Graph, rows: int, *, has_hidden_layer: bool) -> int:
    """By the cost of an LM iteration and never by timing, so that a seed repeats its model."""
    if not has_hidden_layer:
        return 1
    cost = rows * graph.weight_count**2
    if graph.memory:
        return _taper(3, cost, 5e7, 3e8)
    # Tiny networks are the likeliest to end in a poor minimum, and their runs cost nothing.
    return 12 if cost < 1e6 else _taper(5, cost, 3e9, 2e10)


def _taper(most: int, cost: float, start: float, end: float) -> int:
    share = log(max(cost, start) / start) / log(end / start)
    return max(1, round(most - share * (most - 1)))


def checked_memory(graphs: Sequence[Graph], training: Training, rows: int, limits: Limits) -> int:
    """An estimate in bytes of the peak while these members train, if it is within the limits."""
    graph = max(graphs, key=lambda graph: graph.weight_count)
    weights, algorithm = graph.weight_count, training.algorithm
    runs = len(graphs) * (training.restarts or 1)
    limits.check(
        "max_weights",
        weights,
        found=f"The network has {weights:,} weights",
        mend="Use fewer inputs, delays or hidden nodes",
        pointer="/network/hidden",
    )
    needed = _memory(graph, algorithm, rows, runs)
    found = f"Training {weights:,} weights on {rows:,} rows with `{algorithm}`"
    size = f"{needed / 2**30:,.1f} GiB of memory"
    mend, pointer = "Use fewer rows, columns or weights", "/data"
    if algorithm in ("lm", "bfgs"):
        lighter = "Set `algorithm` to `lbfgs`, which holds no dense matrix"
        limits.check(
            "max_dense_weights",
            weights,
            found=f"{found} would need about {size}. It has too many weights for that algorithm",
            mend=lighter,
            pointer="/training/algorithm",
        )
        if _memory(graph, "lbfgs", rows, runs) <= limits.max_job_memory_bytes:
            mend, pointer = lighter, "/training/algorithm"
    found = f"{found} would need about {size} ({needed:,} bytes)"
    limits.check("max_job_memory_bytes", needed, found=found, mend=mend, pointer=pointer)
    return needed


def _memory(graph: Graph, algorithm: str, rows: int, runs: int) -> int:
    weights, cores = graph.weight_count, os.cpu_count() or 1
    # The samples, the outputs and errors of a pass, and one column on its way in.
    floats = rows * (graph.inputs + 3 * graph.outputs + 3) + _VECTORS * weights * runs
    if algorithm == "lm":
        floats += (3 + cores) * weights * min(weights, rows * graph.outputs)
        if graph.is_recurrent:
            floats += cores * graph.state_size * weights
    elif algorithm == "bfgs":
        floats += 2 * runs * weights**2
    return 8 * floats
