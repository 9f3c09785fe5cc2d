"""A model's errors on measured data, in its targets' units. They equal what `predict` gives."""

from collections.abc import Iterable, Sequence
from math import isfinite
from typing import Any

import numpy as np
from pydantic import Field

from engine.arrays import Floats, Ints
from engine.errors import InvalidInput
from engine.model.coder import Coder
from engine.model.forecasts import (
    Stretch,
    chunks,
    forecasts,
    replays_exactly,
    spread_origins,
    stretches,
    whole_run,
)
from engine.model.model import Label, Model
from engine.model.start import check_warmup
from engine.model.tallies import Confusion, Errors, first_overflow
from engine.samples import Samples
from engine.schema import Schema

MOST_ORIGINS = 10_000
MOST_FORECAST_VALUES = 2_000_000
FITS_FOR_ONE_STEP = 400
FITS_FOR_LEADS = 2_000
"""Members that fit their state anew at each origin share this many fits."""
FEWEST_FITTED_ORIGINS = 40


def _where_it_applies() -> Any:
    return Field(default=None, exclude_if=lambda value: value is None)


class RegressionMetrics(Schema):
    """An error is null where the run diverged or the target has no measurement."""

    rows: int
    """The scored rows in which this target was measured."""
    rmse: float | None
    mae: float | None
    max_error: float | None
    r2: float | None
    """Null for a constant target."""


class DynamicMetrics(RegressionMetrics):
    """`rmse`, `mae`, `max_error` and `r2` are of the free run, or at the lead `horizon`."""

    free_run_rmse: float | None
    one_step_rmse: float | None
    repeat_last_rmse: float | None
    """The one-step error of repeating the last measurement."""
    lead_rmse: list[float | None] | None = _where_it_applies()
    """At 1, 2, … `horizon` steps ahead."""
    repeat_last_lead_rmse: list[float | None] | None = _where_it_applies()


class ClassMetrics(Schema):
    rows: int
    accuracy: float | None
    cross_entropy: float | None
    classes: list[Label]
    confusion_matrix: list[list[int]] | None
    """A row for each true class and a column for each predicted one."""


class Metrics(Schema):
    rows_scored: int
    targets: dict[str, DynamicMetrics | RegressionMetrics | ClassMetrics]
    warmup: int | None = _where_it_applies()
    """The rows at the start of each sequence that were history, and not scored."""
    horizon: int | None = _where_it_applies()
    origins: int | None = _where_it_applies()
    """The number of evenly spaced rows that forecasts were started from, where each needs a run
    of its own: for leads, and for the one-step error of a model that fits its state."""
    diverged: str | None = _where_it_applies()
    """Says where the free run overflowed, if it did."""


@np.errstate(all="ignore")
def score(
    model: Model, samples: Samples, *, warmup: int | None = None, horizon: int | None = None
) -> Metrics:
    """Every row counts the same, whatever its weight. A static model has no use for `horizon`."""
    warmup = model.min_history if warmup is None else warmup
    horizon = horizon if model.is_dynamic else None
    parts = _scored_stretches(model, samples, warmup, horizon or 1)
    width = samples.targets.shape[1]
    free = Confusion(width) if model.classes else Errors(width)
    rows_scored, diverged = _run_free(model, samples, parts, free)

    main, leads, origins = free, None, None
    if horizon or not (model.classes or replays_exactly(model)):
        leads = _Leads(model, samples, parts, horizon)
        origins = len(leads.targets)
        if horizon:
            main = Confusion(width) if model.classes else Errors(width)
            main.add(leads.outputs[:, -1], leads.targets[:, -1])
            rows_scored = _measured_rows(leads.targets[:, -1])
    if not rows_scored:
        raise InvalidInput(
            "No scored row has a measured target. Use data that holds the targets after the "
            "warm-up.",
            "/warmup" if warmup else "",
        )

    targets: dict[str, Any]
    if isinstance(main, Confusion):
        targets = {model.targets[0].name: _class_metrics(main, model.classes or [])}
    else:
        scale = Coder(model.targets).scale
        figures = {name: getattr(main, name) * scale for name in ("rmse", "mae", "max_error")}
        figures["r2"] = main.r2
        if model.is_dynamic and isinstance(free, Errors):
            more = _dynamic_errors(model, samples, parts, leads, horizon)
            figures |= {name: x * scale for name, x in {"free_run_rmse": free.rmse, **more}.items()}
        kind = DynamicMetrics if model.is_dynamic else RegressionMetrics
        targets = {
            coding.name: kind(
                rows=int(main.count[column]),
                **{name: _plain(x[..., column].tolist()) for name, x in figures.items()},
            )
            for column, coding in enumerate(model.targets)
        }
    return Metrics(
        rows_scored=rows_scored,
        targets=targets,
        warmup=warmup if warmup or model.is_dynamic else None,
        horizon=horizon,
        origins=origins,
        diverged=diverged,
    )


def _scored_stretches(model: Model, samples: Samples, warmup: int, horizon: int) -> list[Stretch]:
    check_warmup(model, warmup)
    parts = stretches(model, samples, warmup)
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
    model: Model, samples: Samples, parts: Sequence[Stretch], tally: Errors | Confusion
) -> tuple[int, str | None]:
    """Adds the free run to the tally. Gives the rows scored, and where it overflowed."""
    rows_scored, diverged = 0, None
    for number, part in enumerate(parts):
        for rows, outputs in whole_run(model, samples, part):
            tally.add(outputs, samples.targets[rows])
            rows_scored += _measured_rows(samples.targets[rows])
            if not diverged and np.any(tally.overflowed):
                step = rows.start - part.first + first_overflow(outputs)
                where = f" of scored sequence {number + 1}" * (len(parts) > 1)
                diverged = f"The free run overflows at step {step}{where}, counting from 0."
    return rows_scored, diverged


def _most_origins(model: Model, horizon: int | None) -> int:
    values = (horizon or 1) * model.members[0].graph.outputs
    most = min(MOST_ORIGINS, max(MOST_FORECAST_VALUES // values, 1))
    if fitting := sum(member.history == "fit" for member in model.members):
        fits = FITS_FOR_LEADS if horizon else FITS_FOR_ONE_STEP
        return min(most, max(fits // fitting, FEWEST_FITTED_ORIGINS))
    return most


class _Leads:
    """Forecasts from a bounded number of origins. Arrays are (origins, horizon, outputs)."""

    def __init__(
        self, model: Model, samples: Samples, parts: Sequence[Stretch], horizon: int | None
    ) -> None:
        most, horizon = _most_origins(model, horizon), horizon or 1
        groups = zip(parts, spread_origins(parts, horizon, most), strict=True)
        starts = [(part.start, origins) for part, origins in groups if len(origins)]
        self.outputs = np.concatenate([forecasts(model, samples, *x, horizon) for x in starts])
        rows = np.concatenate([origins for _, origins in starts])
        self.targets = samples.targets[rows[:, None] + np.arange(horizon)]
        self.last = np.concatenate([_before(samples, *start) for start in starts])[:, None]


def _before(samples: Samples, start: int, rows: Ints) -> Floats:
    """The targets one step before the given rows of the sequence that begins at `start`."""
    return np.where((rows > start)[:, None], samples.targets[rows - 1], np.nan)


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
    leads: _Leads | None,
    horizon: int | None,
) -> dict[str, Floats]:
    targets, width = samples.targets, samples.targets.shape[1]
    repeats = (
        _repeating(targets[rows.start - 1 : rows.stop - 1], targets[rows])
        for part in parts
        for rows in chunks(samples, max(part.first, part.start + 1), part.stop)
    )
    errors = {"repeat_last_rmse": _rmse(repeats, width)}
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


def _class_metrics(tally: Confusion, classes: list[Label]) -> ClassMetrics:
    rows, known = int(tally.matrix.sum()), not tally.overflowed
    return ClassMetrics(
        rows=rows,
        accuracy=int(tally.matrix.trace()) / rows if known else None,
        cross_entropy=tally.surprise / rows if known else None,
        classes=classes,
        confusion_matrix=tally.matrix.tolist() if known else None,
    )
