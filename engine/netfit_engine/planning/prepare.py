"""Turn tables into the samples that a network trains on or is scored against.

Columns are loaded one at a time and not kept, so the samples are the only copy of the data.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from netfit_engine.arrays import Floats
from netfit_engine.encoding import Coding, encode_column, spans, width
from netfit_engine.errors import InvalidInput
from netfit_engine.model.model import Model
from netfit_engine.network.graph import Activation
from netfit_engine.planning.codings import category_coding, gathered, number_coding
from netfit_engine.planning.columns import check_values, in_dataset, is_text, named
from netfit_engine.planning.initial import is_dynamic
from netfit_engine.planning.plan import Plan
from netfit_engine.planning.rows import Selection, select_rows
from netfit_engine.planning.structure import output_activation
from netfit_engine.samples import Samples
from netfit_engine.spec import ColumnRoles
from netfit_engine.table import Table


def training_samples(plan: Plan, tables: Sequence[Table], initial: Model | None) -> Samples:
    request = plan.request
    inputs, targets = request.inputs or [], request.targets or []
    selection = select_rows(
        tables, inputs, targets, plan.roles, dynamic=plan.dynamic, shortest=plan.shortest_sequence
    )

    def coding(name: str, *, classes: bool = False, activation: Activation = "linear") -> Coding:
        columns = named(name, tables)
        if classes or is_text(columns):
            return category_coding(name, columns, selection)
        values = gathered(columns, selection)
        return number_coding(name, values, request.training.scaling, activation)

    if initial is not None:
        input_codings, target_codings = initial.inputs, initial.targets
    else:
        classes, output = request.task == "classification", output_activation(request.network)
        input_codings = tuple(map(coding, inputs))
        target_codings = tuple(coding(n, classes=classes, activation=output) for n in targets)
    return _samples(tables, selection, plan.roles, inputs, targets, input_codings, target_codings)


def samples_for(model: Model, tables: Sequence[Table], roles: ColumnRoles) -> Samples:
    """The tables in a trained model's coding, with gaps treated as in training."""
    for coding in (*model.inputs, *model.targets):
        check_values(coding.name, tables, "", coding)
    inputs = [coding.name for coding in model.inputs]
    targets = [coding.name for coding in model.targets]
    selection = select_rows(tables, inputs, targets, roles, dynamic=is_dynamic(model))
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
        row_weights = np.nan_to_num(gathered(named(roles.weight_column, tables), selection))
        row_weights /= row_weights.max()  # first, so that the mean cannot overflow
        row_weights /= row_weights.mean()
    ends = accumulate(selection.lengths, initial=0)
    return Samples(
        input_codings=input_codings,
        target_codings=target_codings,
        inputs=_signals(inputs, input_codings, tables, selection),
        targets=_signals(targets, target_codings, tables, selection),
        row_weights=row_weights,
        sequences=tuple(range(*bounds) for bounds in pairwise(ends)),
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
