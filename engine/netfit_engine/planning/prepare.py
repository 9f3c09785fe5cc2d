"""Turn tables into the samples that a network trains on or is scored against.

Columns are loaded one at a time and not kept, so the samples are the only copy of the data.
"""

from collections.abc import Sequence

import numpy as np

from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.columns import check_values, holds_text, in_dataset, named
from netfit_engine.data.encoding import Coding, encode_column, spans, width
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.data.samples import Samples, end_to_end
from netfit_engine.data.selection import Selection, select_rows
from netfit_engine.data.table import Table
from netfit_engine.model.model import Model
from netfit_engine.planning.codings import category_coding, number_coding, output_activation
from netfit_engine.planning.plan import Plan


def training_samples(plan: Plan, tables: Sequence[Table], initial: Model | None) -> Samples:
    inputs, targets, scaling = plan.inputs, plan.targets, plan.method.training.scaling
    selection = select_rows(
        tables, inputs, targets, plan.roles, dynamic=plan.dynamic, shortest=plan.shortest_sequence
    )

    def coding(name: str, *, classes: bool = False, activation: str = "linear") -> Coding:
        columns = named(name, tables)
        if classes or holds_text(columns):
            return category_coding(name, columns, selection)
        bounds = ACTIVATIONS[activation].bounds
        return number_coding(name, selection.values(columns), scaling, bounds)

    if initial is not None:
        input_codings, target_codings = initial.inputs, initial.targets
    else:
        classes, output = plan.task == "classification", output_activation(plan.method)
        input_codings = tuple(map(coding, inputs))
        target_codings = tuple(coding(n, classes=classes, activation=output) for n in targets)
    return _samples(tables, selection, plan.roles, inputs, targets, input_codings, target_codings)


def samples_for(model: Model, tables: Sequence[Table], roles: ColumnRoles) -> Samples:
    """The tables in a trained model's coding, with gaps treated as in training."""
    for coding in (*model.inputs, *model.targets):
        check_values(coding.name, tables, "", coding)
    inputs = [coding.name for coding in model.inputs]
    targets = [coding.name for coding in model.targets]
    selection = select_rows(tables, inputs, targets, roles, dynamic=model.is_dynamic)
    if not selection.total:
        raise InvalidInput("No row has all the inputs and a target. Fill in the gaps.")
    return _samples(tables, selection, roles, inputs, targets, model.inputs, model.targets)


def _samples(
    tables: Sequence[Table],
    selection: Selection,
    roles: ColumnRoles,
    inputs: Sequence[str],
    targets: Sequence[str],
    input_codings: tuple[Coding, ...],
    target_codings: tuple[Coding, ...],
) -> Samples:
    row_weights = None
    if roles.weight_column is not None:
        row_weights = np.nan_to_num(selection.values(named(roles.weight_column, tables)))
        row_weights /= row_weights.max()  # first, so that the mean cannot overflow
        row_weights /= row_weights.mean()
    return Samples(
        input_codings=input_codings,
        target_codings=target_codings,
        inputs=_signals(inputs, input_codings, tables, selection),
        targets=_signals(targets, target_codings, tables, selection),
        row_weights=row_weights,
        sequences=end_to_end(selection.lengths),
    )


def _signals(
    names: Sequence[str], codings: Sequence[Coding], tables: Sequence[Table], selection: Selection
) -> Floats:
    """The selected rows of the named columns, each in its coding."""
    out = np.empty((selection.total, width(codings)))
    blocks = np.split(out, np.cumsum(selection.counts[:-1], dtype=int))
    for name, coding, span in zip(names, codings, spans(codings), strict=True):
        parts = zip(named(name, tables), selection.rows, blocks, strict=True)
        for number, (column, rows, block) in enumerate(parts, 1):
            with in_dataset(number, tables):
                encode_column(coding, column, rows, block[:, span])
    return out
