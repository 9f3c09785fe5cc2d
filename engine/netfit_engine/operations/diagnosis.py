"""One target, measured and predicted on the model's own steps, with checks of what is left over."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.fields import bulk
from netfit_engine.base.numerics import numerics
from netfit_engine.data.clock import Clock
from netfit_engine.data.columns import named
from netfit_engine.data.encoding import Coding, NumberCoding, listing, spans
from netfit_engine.data.samples import Samples
from netfit_engine.data.table import Table
from netfit_engine.data.times import holds_dates
from netfit_engine.model.forecasts import Stretch, replays_exactly, whole_run
from netfit_engine.model.metrics import scored_stretches
from netfit_engine.model.model import Model
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import Query
from netfit_engine.model.start import finite_state
from netfit_engine.operations.answers import measured_samples
from netfit_engine.operations.places import Recording, held_steps, places_of
from netfit_engine.operations.requests import DiagnoseOptions
from netfit_engine.operations.residuals import (
    MOST_LAGS,
    Correlation,
    autocorrelation,
    cross_correlation,
)
from netfit_engine.screening.gross import FEWEST_ROWS, RULES
from netfit_engine.screening.screen import bad_readings

_Series = Annotated[Floats, bulk(list[float | None])]
_Places = Annotated[Ints, bulk(list[int])]
_DEFAULT_INPUTS = 3


@dataclass
class InputDiagnosis:
    values: _Series
    """As the model read them."""
    held: _Places
    """Where the last reading was kept, for want of a new one."""
    bad: _Places
    correlation: Correlation
    """Of the residuals with this input."""


@dataclass
class Diagnosis:
    """The series are equally long, and hold one recording after another. Marks are places in
    them, counted from 0."""

    model: str
    target: str
    time_column: str | None
    """Null where `times` are row numbers, counted from 1."""
    dates: bool
    """Whether `times` are seconds since 1970, on the data's own clock."""
    recordings: list[Recording]
    times: _Series
    measured: _Series
    predicted: _Series
    """Of a dynamic model, the free run. It is null during each warm-up."""
    lower: _Series | None
    upper: _Series | None
    gaps: _Places
    """Each is a null in the series, which stands for rows that are absent or cannot be used."""
    unfamiliar: _Places
    bad: _Places
    """With `screen`: the spikes and frozen readings."""
    one_step: bool
    """Whether the correlations are of the errors one step ahead, and not of the free run."""
    autocorrelation: Correlation
    """Of the residuals, within each unbroken run, and without the bad readings."""
    inputs: dict[str, InputDiagnosis]
    notices: list[str]


def chosen_inputs(model: Model, options: DiagnoseOptions) -> list[str]:
    numeric = [coding.name for coding in model.inputs if isinstance(coding, NumberCoding)]
    if options.inputs is None:
        return numeric[:_DEFAULT_INPUTS]
    for name in options.inputs:
        _check_among(name, numeric, "numeric input", "/inputs")
    return list(dict.fromkeys(options.inputs))


@numerics()
@np.errstate(all="ignore")
def diagnose(
    predictor: Predictor, tables: Sequence[Table], options: DiagnoseOptions, pointer: str = ""
) -> Diagnosis:
    """`pointer` is the field that named the tables."""
    model = predictor.model
    if model.classes:
        raise InvalidInput("A classifier has no residuals. `evaluate` gives its confusion matrix.")
    target = options.target or model.targets[0].name
    _check_among(target, predictor.targets.names, "target", "/target")
    names = chosen_inputs(model, options)
    samples, selection = measured_samples(model, tables, options, pointer, packs=False)
    notices = [*selection.notes, *predictor.range_notices(samples.inputs)]
    column = predictor.targets.names.index(target)
    warmup = model.min_history if options.warmup is None else options.warmup
    warm_steps = selection.warmups if options.warmup and model.is_dynamic else None
    parts = scored_stretches(model, samples, warmup, warm_steps, 1)
    runs, unfamiliar = _free_runs(predictor, samples, parts, options, column, notices)
    bad = _bad_rows(model, samples, options)

    times, recordings, starts = places_of(selection, tables)
    gaps = np.setdiff1d(starts, [recording.start for recording in recordings])

    def series(values: Floats) -> Floats:
        return np.insert(values, gaps, np.nan)

    def moved(places: Ints) -> Ints:
        return places + np.searchsorted(gaps, places, side="right")

    measured = selection.values(named(target, tables))
    one_step = _drifts_in_free_run(model, target) and replays_exactly(model)
    residuals = _one_step_errors(model, samples, parts, column) if one_step else measured - runs[0]
    residuals[bad[target]] = np.nan
    lags = max(min(MOST_LAGS, max(np.diff([*starts, len(times)])) // 4), 1)
    input_lags = lags if model.is_dynamic else 0

    def of_input(name: str) -> InputDiagnosis:
        values = selection.values(named(name, tables))
        checked = values.copy()
        checked[bad[name]] = np.nan
        return InputDiagnosis(
            values=series(values),
            held=moved(held_steps(selection, tables, name)),
            bad=moved(bad[name]),
            correlation=cross_correlation(residuals, checked, starts, input_lags),
        )

    clock = selection.clock or Clock()
    time = named(clock.time_column, tables)[0].summary if clock.time_column else None
    edges = moved(np.array([*(recording.start for recording in recordings), len(times)])).tolist()
    return Diagnosis(
        model=predictor.model_id,
        target=target,
        time_column=time.name if time else None,
        dates=bool(time and holds_dates(time)),
        recordings=[
            replace(recording, start=edges[number], stop=edges[number + 1])
            for number, recording in enumerate(recordings)
        ],
        times=np.insert(times, gaps, times[gaps - 1] / 2 + times[gaps] / 2),
        measured=series(measured),
        predicted=series(runs[0]),
        lower=series(runs[1]) if options.interval else None,
        upper=series(runs[2]) if options.interval else None,
        gaps=moved(gaps) - 1,
        unfamiliar=moved(unfamiliar),
        bad=moved(bad[target]),
        one_step=one_step,
        autocorrelation=autocorrelation(residuals, starts, lags),
        inputs={name: of_input(name) for name in names},
        notices=list(dict.fromkeys(notices)),
    )


def _check_among(name: str, names: Sequence[str], noun: str, pointer: str) -> None:
    if name not in names:
        raise InvalidInput(
            f"The model has no {noun} {listing([name])}. Choose from {listing(names)}.", pointer
        )


def _free_runs(
    predictor: Predictor,
    samples: Samples,
    parts: Sequence[Stretch],
    options: DiagnoseOptions,
    column: int,
    notices: list[str],
) -> tuple[Floats, Ints]:
    """The prediction and any bounds, as `evaluate` runs them; and the unfamiliar samples."""
    model, rows = predictor.model, len(samples.targets)
    runs, novelty = np.full((3 if options.interval else 1, rows), np.nan), np.zeros(rows)
    for start, first, stop in parts:
        state = None
        if model.is_dynamic and first > start:
            state = finite_state(model, samples.inputs[start:first], samples.targets[start:first])
        run = predictor.run(samples.inputs[first:stop], state, Query(interval=options.interval))
        if options.interval:
            predictor.add_interval(run, options.interval, notices)
        series = (each for each in (run.outputs, run.lower, run.upper) if each is not None)
        runs[:, first:stop] = [each[:, column] for each in series]
        if run.novelty is not None:
            novelty[first:stop] = run.novelty
    return runs, np.flatnonzero(novelty > 1.0)


def _drifts_in_free_run(model: Model, target: str) -> bool:
    """Then even an exact model's free run would fail every check."""
    has_no_rest = (model.steady_gain or {}).get(target, {}) is None
    return model.is_dynamic and (model.feedback or has_no_rest or not model.inputs)


def _one_step_errors(
    model: Model, samples: Samples, parts: Sequence[Stretch], column: int
) -> Floats:
    """In scaled units, which a correlation does not depend on."""
    errors = np.full(len(samples.targets), np.nan)
    for part in parts:
        for rows, outputs in whole_run(model, samples, part, one_step=True):
            errors[rows] = samples.targets[rows, column] - outputs[:, column]
    return errors


def _bad_rows(model: Model, samples: Samples, options: DiagnoseOptions) -> dict[str, Ints]:
    """By column."""
    codings: Sequence[Coding] = samples.input_codings + samples.target_codings
    if options.screen is None or len(samples.targets) < FEWEST_ROWS:
        return {coding.name: np.empty(0, np.int64) for coding in codings}
    found = bad_readings(
        samples.without_calendar(), RULES[options.screen], dynamic=model.is_dynamic
    )
    bad = found.spikes | found.frozen
    pairs = zip(codings, spans(codings), strict=True)
    return {coding.name: np.flatnonzero(bad[:, span.start]) for coding, span in pairs}
