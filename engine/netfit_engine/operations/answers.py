"""A model's answers on tables."""

from collections.abc import Sequence

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.roles import ColumnRoles, DataOptions
from netfit_engine.data.samples import Samples
from netfit_engine.data.selection import Selection
from netfit_engine.data.table import Table
from netfit_engine.model.aligned import predict_table
from netfit_engine.model.importance import importance
from netfit_engine.model.metrics import Metrics, score
from netfit_engine.model.model import Model
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import History, Prediction, Query
from netfit_engine.operations.requests import EvaluateOptions, MeasuredOptions, PredictOptions
from netfit_engine.planning.prepare import selected_samples


def table_query(
    model: Model, table: Table | None, past: Table | None, options: PredictOptions
) -> Query:
    history = History(past if model.inputs else None, past) if past else None
    fields = PredictOptions.model_fields.keys() - ColumnRoles.model_fields.keys()
    return Query(inputs=table, history=history, **options.model_dump(include=fields))


def predict_on(
    predictor: Predictor, table: Table | None, past: Table | None, options: PredictOptions
) -> Prediction:
    query = table_query(predictor.model, table, past, options)
    return predict_table(predictor, query, ColumnRoles.of(options))


def evaluate_on(
    model: Model, tables: Sequence[Table], options: EvaluateOptions, pointer: str = ""
) -> Metrics:
    """`pointer` is the field that named the tables."""
    samples, rows = measured_samples(model, tables, options, pointer, packs=True)
    warm_steps = rows.warmups if options.warmup and model.is_dynamic else None
    metrics = score(
        model, samples, warmup=options.warmup, horizon=options.horizon, warm_steps=warm_steps
    )
    if options.importance:
        metrics = _with_importance(
            metrics, importance(model, samples, warm_steps or metrics.warmup)
        )
    return metrics.replace(notices=rows.notes) if rows.notes else metrics


def _with_importance(metrics: Metrics, shares: Sequence[object]) -> Metrics:
    pairs = zip(metrics.targets.items(), shares, strict=True)
    return metrics.replace(targets={name: own.replace(importance=x) for (name, own), x in pairs})


def measured_samples(
    model: Model, tables: Sequence[Table], options: MeasuredOptions, pointer: str, *, packs: bool
) -> tuple[Samples, Selection]:
    roles = DataOptions.of(options)
    try:
        return selected_samples(model, tables, roles, options.warmup or 0, packs=packs)
    except InvalidInput as error:
        error.pointer = error.pointer.removeprefix("/data") or pointer
        raise
