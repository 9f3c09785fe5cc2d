"""What a trained model gains before it is stored: observers, intervals, gains, and the error to
expect of it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from netfit_engine.base.arrays import Mask
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.samples import Samples
from netfit_engine.dynamics.observed import START_ROWS
from netfit_engine.fitting.baseline import linear_baseline
from netfit_engine.fitting.calibration import Errors, calibrated, forecast_errors, validated_errors
from netfit_engine.fitting.gains import steady_gains
from netfit_engine.model.metrics import score
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import Plan
from netfit_engine.training.held_out import Validated, error_quantiles
from netfit_engine.training.kalman import Observers
from netfit_engine.training.split import Reserve, reserved_rows

_LEAST_ITERATIONS = 10
_LEAD_IN_CYCLES = 6

_UNDER_FEEDBACK = (
    "The inputs were set in response to the targets, as by a controller. So the model does not "
    "read an input in its own row{}. If there was no feedback, set `data.feedback` to false."
)
CALM_NOTE = _UNDER_FEEDBACK.format("")
FEEDBACK_NOTE = _UNDER_FEEDBACK.format(
    ", and was trained with a model of the disturbances. Its free run leaves those out, and may "
    "lie far from this record: judge it with a `horizon`"
)
LOOP_NOTE = (
    "The inputs were set in response to the targets, and the record cannot tell the plant from its "
    "controller. So the model predicts the targets under that same control, and does not say what "
    "a change of input would do. For a model of the plant alone, set `data.feedback` to true."
)


class Unseen(NamedTuple):
    """A model from before it learned from the reserved rows, and its outputs on held-out ones."""

    model: Model
    reserve: Reserve
    validated: list[Validated]


class Assessment(NamedTuple):
    model: Model
    held_out: dict[str, dict[str, Any]]
    notes: list[str]


def reserve_for(plan: Plan, samples: Samples, contiguous: bool) -> Reserve:
    training = plan.method.training
    is_brief = training.max_iterations is not None and training.max_iterations < _LEAST_ITERATIONS
    if plan.preset or is_brief:
        return Reserve(samples, np.zeros(len(samples.targets), bool), plan.dynamic)
    least_steps = 4 * (plan.shortest_sequence + (training.horizon or 0))
    rows = reserved_rows(samples, training.seed, contiguous=contiguous, least_steps=least_steps)
    return Reserve(samples, rows, plan.dynamic)


def assess(plan: Plan, model: Model, initial: Model | None, unseen: Unseen) -> Assessment:
    tested, reserve = replace(unseen.model, clock=model.clock), unseen.reserve
    samples = reserve.samples
    notes: list[str] = []
    if plan.dynamic and plan.task == "regression":
        if not plan.preset:
            observers = Observers(tested, reserve.known)
            model = observers.added_to(model, samples)
            tested = observers.added_to(tested, reserve.known) if reserve.rows.any() else model
        model = replace(model, feedback=samples.feedback or samples.hidden_gains)
        gains, notes = steady_gains(model, samples)
        model = replace(model, steady_gain=gains)
        if samples.is_disturbed_loop:
            notes.insert(0, FEEDBACK_NOTE)
        elif model.feedback:
            notes.insert(0, CALM_NOTE if samples.feedback else LOOP_NOTE)
    test = _test_samples(samples, reserve.rows, tested)
    if plan.task == "regression":
        model = _with_intervals(plan, samples, model, tested, test, unseen.validated)
        if model.held_out_errors is None and initial:
            errors, scales = initial.held_out_errors, initial.error_scales
            model = replace(model, held_out_errors=errors, error_scales=scales)
    held_out = _held_out_metrics(tested, reserve.known, test, plan.method.training.horizon)
    return Assessment(model, held_out, notes)


def _test_samples(samples: Samples, reserved: Mask, model: Model) -> tuple[Samples, int] | None:
    """The reserved rows, led by the rows before them, and their warm-up."""
    if not reserved.any():
        return None
    if not model.is_dynamic:
        return samples.subset(reserved, dynamic=False), 0
    cut = int(reserved.argmax())
    shortest = min(len(sequence) for sequence in samples.sequences if sequence.stop > cut)
    start = max(sequence.start for sequence in samples.sequences if sequence.start <= cut)
    cycles = min(_LEAD_IN_CYCLES * (model.clock.season or 0), cut - start, 3 * shortest // 4)
    warmup = max(model.min_history, min(START_ROWS, shortest // 4), cycles)
    rows = np.arange(len(reserved)) >= max(cut - warmup, start)
    if model.members[0].plant.is_anchored:  # it runs free from its beginning, unscored at first
        targets, rows[start:] = samples.targets.copy(), True
        targets[start + warmup : cut] = np.nan
        samples = replace(samples, targets=targets)
    return samples.subset(rows, dynamic=True), warmup


def _with_intervals(
    plan: Plan,
    samples: Samples,
    model: Model,
    tested: Model,
    test: tuple[Samples, int] | None,
    validated: list[Validated],
) -> Model:
    if plan.preset:
        residuals = (held_out.residuals(outputs).T for held_out, outputs in validated)
        return replace(model, held_out_errors=next(map(error_quantiles, residuals), None))
    if not (test or validated):
        return model
    nothing = Errors.joined([], len(model.targets))
    if samples.is_disturbed_loop:  # those rows were predicted one step ahead
        validated = validated if not test else []
    return calibrated(
        model,
        forecast_errors(model, samples, model.min_history) if model.is_dynamic else nothing,
        forecast_errors(tested, *test) if test else nothing,
        validated_errors(model, validated, plan.method.training.horizon),
    )


def _held_out_metrics(
    model: Model, known: Samples, test: tuple[Samples, int] | None, horizon: int | None
) -> dict[str, dict[str, Any]]:
    figure = "accuracy" if model.classes else "rmse"
    shown: dict[str, dict[str, Any]] = {t.name: {figure: None, "rows": 0} for t in model.targets}
    if test is None:
        return shown
    rows, warmup = test
    try:
        targets = score(model, rows, warmup=warmup, horizon=horizon).targets
    except InvalidInput:  # the reserved rows are too few for the warm-up or the horizon
        return shown
    for name, each in targets.items():
        shown[name] = each.model_dump(include={figure, "rows"})
    if model.classes:
        share = np.nanmean(rows.targets[:, np.nansum(known.targets, axis=0).argmax()])
        shown[model.targets[0].name] |= {
            "baseline": "commonest class",
            "baseline_accuracy": float(share),
        }
        return shown
    linear = score(linear_baseline(model, known, warmup), rows, warmup=warmup, horizon=horizon)
    for name, metrics in linear.targets.items():
        shown[name] |= {"baseline": "linear model", "baseline_rmse": getattr(metrics, figure)}
        if horizon and (naive := getattr(metrics, "seasonal_naive_rmse", None)) is not None:
            shown[name] |= {"baseline": "last season", "baseline_rmse": naive}
    return shown
