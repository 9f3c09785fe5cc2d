"""A model's errors on measured data, in its targets' units. They equal what `predict` gives."""

from collections.abc import Iterable, Sequence
from math import isfinite
from typing import Any

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.fields import where_it_applies
from netfit_engine.base.schema import Schema
from netfit_engine.data.samples import Samples
from netfit_engine.model.accumulators import Confusion, Errors, first_overflow
from netfit_engine.model.coder import Coder
from netfit_engine.model.forecasts import (
    Leads,
    Stretch,
    chunks,
    replays_exactly,
    stretches,
    whole_run,
)
from netfit_engine.model.model import Label, Model
from netfit_engine.model.start import check_warmup


class RegressionMetrics(Schema):
    """An error is null where the run diverged or the target has no measurement."""

    rows: int
    """The scored rows in which this target was measured."""
    rmse: float | None
    mae: float | None
    max_error: float | None
    r2: float | None
    """Null for a constant target."""
    importance: dict[str, float | None] | None = where_it_applies()
    """Each input's share in moving the prediction."""


class DynamicMetrics(RegressionMetrics):
    """`rmse`, `mae`, `max_error` and `r2` are of the free run, or at the lead `horizon`."""

    free_run_rmse: float | None
    one_step_rmse: float | None
    repeat_last_rmse: float | None
    """The one-step error of repeating the last measurement."""
    lead_rmse: list[float | None] | None = where_it_applies()
    """At 1, 2, … `horizon` steps ahead."""
    repeat_last_lead_rmse: list[float | None] | None = where_it_applies()
    seasonal_naive_rmse: float | None = where_it_applies()
    """The error of repeating the last season that was measured `horizon` steps before, or one."""


class ClassMetrics(Schema):
    rows: int
    accuracy: float | None
    cross_entropy: float | None
    classes: list[Label]
    confusion_matrix: list[list[int]] | None
    """A row for each true class and a column for each predicted one."""
    importance: dict[str, float | None] | None = where_it_applies()
    """Each input's share in moving the prediction."""


class Metrics(Schema):
    rows_scored: int
    targets: dict[str, DynamicMetrics | RegressionMetrics | ClassMetrics]
    warmup: int | None = where_it_applies()
    """The rows at the start of each sequence that were history, and not scored."""
    horizon: int | None = where_it_applies()
    origins: int | None = where_it_applies()
    """The number of evenly spaced rows that forecasts were started from, where each needs a run
    of its own: for leads, and for the one-step error of a model that fits its state."""
    diverged: str | None = where_it_applies()
    """Says where the free run overflowed, if it did."""
    notices: list[str] | None = where_it_applies()
    """What was done to put the data on the model's steps."""


@np.errstate(all="ignore")
def score(
    model: Model,
    samples: Samples,
    *,
    warmup: int | None = None,
    horizon: int | None = None,
    warm_steps: Sequence[int] | None = None,
) -> Metrics:
    """Every row counts the same, whatever its weight. A static model has no use for `horizon`.

    `warm_steps` is `warmup` in each sequence's steps, where the rows were not one for each step.
    """
    warmup = model.min_history if warmup is None else warmup
    horizon = horizon if model.is_dynamic else None
    parts = scored_stretches(model, samples, warmup, warm_steps, horizon or 1)
    free = (Confusion if model.classes else Errors)(samples.targets.shape[1])
    rows_scored, diverged = _run_free(model, samples, parts, free)
    if not rows_scored:
        raise InvalidInput(
            "No scored row has a measured target. Use data that holds the targets after the "
            "warm-up.",
            "/warmup" if warmup else "",
        )
    headline, leads = free, None
    if horizon or not (model.classes or replays_exactly(model)):
        leads = Leads(model, samples, parts, horizon)
    if leads and horizon:
        headline = type(free)(samples.targets.shape[1])
        headline.add(leads.outputs[:, -1], leads.targets[:, -1])
        rows_scored = _measured_rows(leads.targets[:, -1])

    targets: dict[str, Any]
    if isinstance(headline, Confusion):
        targets = {model.targets[0].name: _class_metrics(headline, model.classes or [])}
    else:
        errors = {"rmse": headline.rmse, "mae": headline.mae, "max_error": headline.max_error}
        if model.is_dynamic and isinstance(free, Errors):
            errors["free_run_rmse"] = free.rmse
            errors |= _dynamic_errors(model, samples, parts, leads, horizon)
        targets = _regression_metrics(model, headline, errors)
    return Metrics(
        rows_scored=rows_scored,
        targets=targets,
        warmup=warmup if warmup or model.is_dynamic else None,
        horizon=horizon,
        origins=len(leads.targets) if leads else None,
        diverged=diverged,
    )


def scored_stretches(
    model: Model, samples: Samples, warmup: int, warm_steps: Sequence[int] | None, horizon: int
) -> list[Stretch]:
    check_warmup(model, warmup)
    least = model.min_history if model.needs_start else 0
    steps = [max(count, least) for count in warm_steps] if warm_steps else warmup
    parts = stretches(model, samples, steps)
    if not parts:
        longest = max(map(len, samples.sequences), default=0)
        raise InvalidInput(
            f"No row is left to score after a warm-up of {warmup:,} measured rows: the longest "
            f"unbroken sequence has {longest:,}. Use a shorter `warmup` or longer data.",
            "/warmup",
        )
    if horizon > (longest := max(part.stop - part.first for part in parts)):
        raise InvalidInput(
            f"`horizon` is {horizon:,}, but no unbroken sequence has more than {longest:,} rows "
            "after the warm-up. Use a shorter `horizon` or longer data.",
            "/horizon",
        )
    return parts


def _measured_rows(targets: Floats) -> int:
    return int(np.count_nonzero(~np.isnan(np.asfortranarray(targets)).all(axis=1)))


def _run_free(
    model: Model, samples: Samples, parts: Sequence[Stretch], totals: Errors | Confusion
) -> tuple[int, str | None]:
    """Adds the free run to the totals. Gives the rows scored, and where it overflowed."""
    rows_scored, diverged = 0, None
    for number, part in enumerate(parts):
        for rows, outputs in whole_run(model, samples, part):
            totals.add(outputs, samples.targets[rows])
            rows_scored += _measured_rows(samples.targets[rows])
            if not diverged and np.any(totals.overflowed):
                step = rows.start - part.first + first_overflow(outputs)
                where = f" of scored sequence {number + 1}" if len(parts) > 1 else ""
                diverged = f"The free run overflows at step {step}{where}, counting from 0."
    return rows_scored, diverged


def _rmse(pairs: Iterable[tuple[Floats, Floats]], *shape: int) -> Floats:
    errors = Errors(*shape)
    for outputs, targets in pairs:
        errors.add(outputs, targets)
    return errors.rmse


def _repeating(last: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Outputs and targets for repeating a measurement, which skips rows that follow a gap."""
    changes = targets - last
    return np.zeros_like(changes), changes


def _dynamic_errors(
    model: Model,
    samples: Samples,
    parts: Sequence[Stretch],
    leads: Leads | None,
    horizon: int | None,
) -> dict[str, Floats]:
    targets, width = samples.targets, samples.targets.shape[1]
    repeats = (
        _repeating(targets[rows.start - 1 : rows.stop - 1], targets[rows])
        for part in parts
        for rows in chunks(model, max(part.first, part.start + 1), part.stop)
    )
    errors = {"repeat_last_rmse": _rmse(repeats, width)}
    if season := model.clock.season:
        ahead = horizon or 1
        lag = -(-ahead // season) * season
        repeats = (
            _repeating(targets[rows.start - lag : rows.stop - lag], targets[rows])
            for part in parts
            for rows in chunks(model, max(part.first + ahead - 1, part.start + lag), part.stop)
        )
        errors["seasonal_naive_rmse"] = _rmse(repeats, width)
    if leads:
        shape = leads.targets.shape[1:]
        at_leads = _rmse([(leads.outputs, leads.targets)], *shape)
        errors["one_step_rmse"] = at_leads[0]
        if horizon:
            errors["lead_rmse"] = at_leads
            repeated = _repeating(leads.last, leads.targets)
            errors["repeat_last_lead_rmse"] = _rmse([repeated], *shape)
    if replays_exactly(model):
        steps = (
            (outputs, targets[rows])
            for part in parts
            for rows, outputs in whole_run(model, samples, part, one_step=True)
        )
        errors["one_step_rmse"] = _rmse(steps, width)
    return errors


def _plain(figure: Any) -> Any:
    """None in place of what is not finite."""
    if isinstance(figure, list):
        return [_plain(item) for item in figure]
    return figure if isfinite(figure) else None


def _regression_metrics(
    model: Model, totals: Errors, errors: dict[str, Floats]
) -> dict[str, RegressionMetrics]:
    """`errors` are scaled, with the targets on their last axis."""
    scale = Coder(model.targets).scale
    kind = DynamicMetrics if model.is_dynamic else RegressionMetrics
    figures = {name: values * scale for name, values in errors.items()} | {"r2": totals.r2}
    return {
        coding.name: kind(
            rows=int(totals.count[column]),
            **{name: _plain(values[..., column].tolist()) for name, values in figures.items()},
        )
        for column, coding in enumerate(model.targets)
    }


def _class_metrics(totals: Confusion, classes: list[Label]) -> ClassMetrics:
    rows = int(totals.matrix.sum())
    known = rows and not totals.overflowed
    return ClassMetrics(
        rows=rows,
        accuracy=int(totals.matrix.trace()) / rows if known else None,
        cross_entropy=totals.surprise / rows if known else None,
        classes=classes,
        confusion_matrix=totals.matrix.tolist() if known else None,
    )
