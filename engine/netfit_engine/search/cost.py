"""Rough times of training on one core. Searches are sized by these and never by measured times,
so that a seed repeats its model."""

from netfit_engine.network.graph import Graph

MOST_LM_WEIGHTS = 2000
"""Larger networks train with L-BFGS, whose iterations are cheaper and gain less."""
LBFGS_ITERATIONS = 8
"""Counted as one of LM."""


def pass_seconds(graph: Graph, rows: int) -> float:
    return rows * (3e-8 + 1e-10 * graph.weight_count)


def iteration_seconds(graph: Graph, rows: int) -> float:
    weights, outputs = graph.weight_count, graph.outputs
    if weights > MOST_LM_WEIGHTS:
        return LBFGS_ITERATIONS * (5 * pass_seconds(graph, rows) + 2e-7 * weights)
    if graph.is_recurrent:
        carried = graph.state_size - graph.lags[-1] * graph.inputs
        roots = outputs + carried * (not graph.lags[graph.output_layer])
        per_row = outputs * weights**2 / 4e10 + roots * (carried + 6) * weights / 2e10
    else:
        per_row = min(outputs, 2) * weights**2 / 8e10 + outputs * weights / 2e9
    return 4e-4 + weights**3 / 6e10 + rows * per_row + 12 * pass_seconds(graph, rows)
