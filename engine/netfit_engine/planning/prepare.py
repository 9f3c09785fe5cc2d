"""Turn tables into the samples that a network trains on or is scored against.

Columns are loaded one at a time and not kept, so the samples are the only copy of the data.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import starmap
from typing import cast

import numpy as np

from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.numerics import numerics
from netfit_engine.data.columns import check_values, holds_text, in_dataset, named, unit_of
from netfit_engine.data.encoding import (
    CategoryCoding,
    Coding,
    NumberCoding,
    encode_column,
    encode_numbers,
    spans,
    width,
)
from netfit_engine.data.logs import clock_for, with_found_columns
from netfit_engine.data.pace import seconds_of
from netfit_engine.data.packed import PackedSignals
from netfit_engine.data.roles import ColumnRoles, DataOptions
from netfit_engine.data.samples import Samples, end_to_end
from netfit_engine.data.selection import Selection, select_rows
from netfit_engine.data.table import Table
from netfit_engine.model.model import Model
from netfit_engine.planning.calendar import (
    local_times,
    static_clock,
    with_learned_calendar,
    with_signals,
    zone_of,
)
from netfit_engine.planning.calm import is_calm
from netfit_engine.planning.codings import category_coding, number_coding, output_activation
from netfit_engine.planning.explained import can_judge, explains
from netfit_engine.planning.plan import Plan
from netfit_engine.planning.rows import training_rows
from netfit_engine.planning.usual import with_usual_values
from netfit_engine.screening.gross import RULES
from netfit_engine.screening.screen import screened
from netfit_engine.seasons.periods import periods_of
from netfit_engine.training.disturbance import drifts, with_feedback_found
from netfit_engine.training.pilot import Pilot, as_read


def training_samples(plan: Plan, tables: Sequence[Table], initial: Model | None) -> Samples:
    samples, zone, selection = _unscaled(plan, tables, initial)
    if not plan.screens:
        return _finished(plan, samples, initial, zone, selection)
    whole = deepcopy(samples) if can_judge(plan.family, len(samples.targets)) else None
    samples = _finished(plan, _screened(plan, samples), initial, zone, selection)
    if whole and samples.left_out:
        whole = _finished(plan, whole, initial, zone, selection)
        return whole if explains(plan.family, whole, samples) else samples
    return samples


def _screened(plan: Plan, samples: Samples) -> Samples:
    training, shortest = plan.method.training, plan.shortest_sequence
    needed, rule = 2 * shortest + (training.horizon or 0), RULES[training.loss]
    if plan.clock.continuous:  # no sequence is split
        needed, shortest = len(samples.targets), 1
    return screened(samples, rule, dynamic=plan.dynamic, shortest=shortest, needed=needed)


def _finished(
    plan: Plan, samples: Samples, initial: Model | None, zone: str | None, selection: Selection
) -> Samples:
    samples = _scaled(plan, with_usual_values(samples), initial)
    samples = _with_seasons(plan, samples, initial, zone)
    if plan.dynamic and selection.is_even:
        samples = _with_disturbance(plan, samples)
    elif plan.roles.feedback:
        samples = replace(samples, feedback=True)
    step = seconds_of(plan.clock.step) if plan.clock.step else 1.0
    return _with_lateness(replace(samples, step=step), selection)


def _with_lateness(samples: Samples, selection: Selection) -> Samples:
    if not selection.lateness:
        return samples
    return replace(
        samples, inputs=np.column_stack([samples.inputs, np.concatenate(selection.lateness)])
    )


def _unscaled(
    plan: Plan, tables: Sequence[Table], initial: Model | None
) -> tuple[Samples, str | None, Selection]:
    """With the zone of their times. Numbers stay as they were read, since a wild one would spoil
    the scaling."""
    inputs, targets = plan.inputs, plan.targets
    selection = training_rows(
        tables,
        plan,
        plan.roles,
        initial,
        dynamic=plan.dynamic,
        shortest=plan.shortest_sequence,
        continuous=plan.clock.continuous,
        timed_by=None if plan.calendar == "never" else plan.clock,
    )

    def coding(place: int, name: str) -> Coding:
        if initial:
            if isinstance(own := (initial.inputs + initial.targets)[place], CategoryCoding):
                return own
        elif holds_text(named(name, tables)) or (name in targets and plan.task != "regression"):
            return category_coding(name, named(name, tables), selection)
        return NumberCoding(name=name, offset=0.0, scale=1.0, unit=unit_of(named(name, tables)))

    codings = tuple(starmap(coding, enumerate(inputs + targets)))
    sides = codings[: len(inputs)], codings[len(inputs) :]
    zone = initial.calendar.time_zone if initial and initial.calendar else zone_of(selection)
    samples = _samples(tables, selection, plan.roles, inputs, targets, *sides)
    return replace(samples, times=local_times(selection, zone)), zone, selection


def _scaled(plan: Plan, samples: Samples, initial: Model | None) -> Samples:
    """In place."""

    def scale(
        codings: Sequence[Coding], signals: Floats, scaling: str, activation: str = "linear"
    ) -> Iterator[Coding]:
        for coding, span in zip(codings, spans(codings), strict=True):
            if isinstance(coding, NumberCoding):
                values, bounds = signals[:, span.start].copy(), ACTIVATIONS[activation].bounds
                if not initial:
                    coding = number_coding(coding.name, values, scaling, bounds).replace(
                        unit=coding.unit, usual=coding.usual
                    )
                encode_numbers(coding, values, signals[:, span.start])
            yield coding

    scaling = plan.method.training.scaling
    is_exact = plan.family is not None and plan.family.needs_exact_inputs
    inputs = initial.inputs if initial else samples.input_codings
    targets = initial.targets if initial else samples.target_codings
    return replace(
        samples,
        input_codings=tuple(scale(inputs, samples.inputs, "exact" if is_exact else scaling)),
        target_codings=tuple(
            scale(targets, samples.targets, scaling, output_activation(plan.method))
        ),
    )


@numerics()
def _with_seasons(plan: Plan, samples: Samples, initial: Model | None, zone: str | None) -> Samples:
    if plan.dynamic and not (plan.preset or plan.clock.continuous):
        samples = replace(samples, seasons=periods_of(samples))
    if initial and initial.calendar:
        return with_signals(samples, initial.calendar)
    return samples if samples.times is None else with_learned_calendar(plan, samples, zone)


@numerics()
def _with_disturbance(plan: Plan, samples: Samples) -> Samples:
    stated, noise = plan.roles.feedback, plan.method.training.noise
    samples = replace(samples, feedback=bool(stated))
    if not plan.inputs:
        return samples
    if stated is None and not plan.preset:
        found = with_feedback_found(samples.without_calendar())
        samples = replace(found, inputs=samples.inputs, calendar=samples.calendar)
    if plan.family and plan.family.models_noise:  # its structure tells the plant from the loop
        return replace(
            samples, feedback=samples.feedback or samples.hidden_gains, hidden_gains=False
        )
    read = as_read(samples)
    if noise == "white" or (pilot := Pilot.of(read)) is None:
        return samples
    if noise == "auto" and samples.feedback and is_calm(samples, pilot):
        return samples
    undisturbed = pilot.or_stationary(read).without_disturbance(read)
    if noise == "colored" or samples.feedback or drifts(samples.targets, undisturbed):
        return replace(samples, undisturbed=undisturbed)
    return samples


def samples_for(model: Model, tables: Sequence[Table], roles: ColumnRoles) -> Samples:
    """The tables in a trained model's coding, with times and gaps treated as in training."""
    return selected_samples(model, tables, DataOptions.of(roles))[0]


def selected_samples(
    model: Model,
    tables: Sequence[Table],
    roles: DataOptions,
    warmup: int = 0,
    *,
    packs: bool = False,
) -> tuple[Samples, Selection]:
    """If it `packs` their categories, the samples can only be scored."""
    for coding in (*model.inputs, *model.targets):
        check_values(coding.name, tables, "", coding)
    inputs = [coding.name for coding in model.inputs]
    targets = [coding.name for coding in model.targets]
    clock = None
    if model.is_dynamic:
        roles = with_found_columns(roles, model.clock, tables, inputs + targets)
        clock = clock_for(roles, model.clock, tables)
    timed_by = (clock or static_clock(roles, model.clock, tables)) if model.calendar else None
    selection = select_rows(
        tables, inputs, targets, roles.weight_column, clock, warmup=warmup, timed_by=timed_by
    )
    if not selection.total:
        raise InvalidInput("No row has all the inputs and a target. Fill in the gaps.")
    samples = _samples(
        tables, selection, roles, inputs, targets, model.inputs, model.targets, packs=packs
    )
    if calendar := model.calendar:
        times = local_times(selection, calendar.time_zone)
        samples = with_signals(replace(samples, times=times), calendar)
    return _with_lateness(samples, selection), selection


def _samples(
    tables: Sequence[Table],
    selection: Selection,
    roles: ColumnRoles,
    inputs: Sequence[str],
    targets: Sequence[str],
    input_codings: tuple[Coding, ...],
    target_codings: tuple[Coding, ...],
    *,
    packs: bool = False,
) -> Samples:
    row_weights = None
    if roles.weight_column is not None:
        row_weights = np.nan_to_num(selection.values(named(roles.weight_column, tables)))
        row_weights /= row_weights.max()  # first, so that the mean cannot overflow
        row_weights /= row_weights.mean()
    return Samples(
        input_codings=input_codings,
        target_codings=target_codings,
        inputs=_signals(inputs, input_codings, tables, selection, packs),
        targets=_signals(targets, target_codings, tables, selection, packs),
        row_weights=row_weights,
        sequences=end_to_end(selection.lengths),
    )


def _signals(
    names: Sequence[str],
    codings: Sequence[Coding],
    tables: Sequence[Table],
    selection: Selection,
    packs: bool,
) -> Floats:
    """The selected rows of the named columns, each in its coding."""
    packs = packs and width(codings) > len(codings)
    places = [slice(n, n + 1) for n in range(len(codings))] if packs else spans(codings)
    out = np.empty((selection.total, len(codings) if packs else width(codings)))
    blocks = np.split(out, np.cumsum(selection.counts[:-1], dtype=int))
    for name, coding, span in zip(names, codings, places, strict=True):
        parts = zip(selection.sources(named(name, tables)), blocks, strict=True)
        for number, ((column, rows), block) in enumerate(parts, 1):
            with in_dataset(number, tables):
                encode_column(coding, column, rows, block[:, span], packs=packs)
    return cast(Floats, PackedSignals(codings, out)) if packs else out
