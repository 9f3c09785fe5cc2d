"""Samples without their bad readings. The same samples always give the same result."""

from dataclasses import replace

import numpy as np

from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.base.numerics import numerics
from netfit_engine.data.encoding import NumberCoding, spans
from netfit_engine.data.gaps import interpolated
from netfit_engine.data.samples import Samples, end_to_end
from netfit_engine.data.selection import LeftOut
from netfit_engine.screening.findings import Findings
from netfit_engine.screening.gross import FEWEST_ROWS, Rule, standardized
from netfit_engine.screening.series import SeriesScreen
from netfit_engine.screening.static import screen_rows

_SPIKE = "The reading is a spike that the other data contradicts"
_FROZEN = "The reading is frozen while other columns move"
_ACCURATE = 0.15
"""The error of an interpolated input, in its standard deviations."""


@numerics()
def screened(samples: Samples, rule: Rule, *, dynamic: bool, shortest: int, needed: int) -> Samples:
    """It may write to the samples. Sequences keep `shortest` steps, and one keeps `needed`."""
    if len(samples.targets) < FEWEST_ROWS:
        return samples
    found = bad_readings(samples, rule, dynamic=dynamic)
    table, names, width = found.table, _numeric_columns(samples), samples.widths[0]
    bad = found.spikes | found.frozen
    if not bad.any():
        return samples

    samples.targets[bad[:, width:]] = np.nan
    lost, starts = bad[:, :width].copy(), np.zeros(len(table), bool)
    starts[[rows.start for rows in samples.sequences]] = True
    if dynamic:
        for column in np.flatnonzero(lost.any(axis=0)).tolist():
            good = np.where(bad[:, column], np.nan, samples.inputs[:, column])
            samples.inputs[:, column] = interpolated(good)
            lost[:, column] &= ~_interpolates_well(table[:, column], bad[:, column], starts)
        kept, lengths = _split(starts, lost, shortest)
        if max(lengths, default=0) < needed or 2 * kept.sum() < len(kept):
            lost[:] = False
            kept, lengths = _split(starts, lost, 1)
    else:
        kept = np.asarray(~lost.any(axis=1) & ~np.isnan(samples.targets).all(axis=1))
        lengths = [int(kept.sum())]

    counts = []
    for column, name in names.items():
        for cause, rows in ((_SPIKE, found.spikes), (_FROZEN, found.frozen)):
            if column >= width:
                counts.append((name, f"{cause}, so it adds no error.", rows[:, column]))
            else:
                split = "; the sequence is split." if dynamic else "."
                counts.append((name, cause + split, rows[:, column] & lost[:, column]))
                counts.append(
                    (name, f"{cause}; it is interpolated.", rows[:, column] & ~lost[:, column])
                )
    short = ~kept & ~lost.any(axis=1) & dynamic
    left_out = [LeftOut(column=c, reason=why, rows=int(rows.sum())) for c, why, rows in counts]
    left_out.append(
        LeftOut(reason="They lie between bad readings, too few in a row.", rows=int(short.sum()))
    )
    weights = samples.row_weights
    return replace(
        samples,
        inputs=samples.inputs[kept],
        targets=samples.targets[kept],
        row_weights=None if weights is None else weights[kept] / weights[kept].mean(),
        times=None if samples.times is None else samples.times[kept],
        sequences=end_to_end(lengths),
        left_out=tuple(part for part in left_out if part.rows),
    )


def bad_readings(samples: Samples, rule: Rule, *, dynamic: bool) -> Findings:
    table = np.empty((len(samples.targets), sum(samples.widths)), order="F")
    width = samples.widths[0]
    for column, values in enumerate([*samples.inputs.T, *samples.targets.T]):
        table[:, column] = standardized(values)
    if samples.row_weights is not None:
        table[samples.row_weights == 0.0, width:] = np.nan
    found = Findings(table, width, list(_numeric_columns(samples)), rule)
    if dynamic:
        SeriesScreen(found, samples.sequences).run()
    else:
        screen_rows(found)
    return found


def _numeric_columns(samples: Samples) -> dict[int, str]:
    """Their names, by their places among the input and target signals."""
    codings = samples.input_codings + samples.target_codings
    return {
        span.start: coding.name
        for coding, span in zip(codings, spans(codings), strict=True)
        if isinstance(coding, NumberCoding)
    }


def _interpolates_well(values: Floats, bad: Mask, starts: Mask) -> Mask:
    """The rows in short gaps, where a straight line finds good readings in like places."""
    doubtful = bad | starts | np.roll(starts, -1)
    line = interpolated(np.where(bad, np.nan, values))
    before, after = np.roll(line, 1), np.roll(line, -1)
    errors, calm = (line - (before + after) / 2) ** 2, np.abs(after - before) < _ACCURATE
    good = ~(doubtful | np.roll(bad, 1) | np.roll(bad, -1))
    accurate = np.zeros(len(values), bool)
    for alike in (calm, ~calm):
        accurate[alike] = (
            np.mean(errors[alike & good]) < _ACCURATE**2 if (alike & good).any() else False
        )
    in_long_gap = np.convolve(np.convolve(bad, np.ones(4), "valid") == 4, np.ones(4)) > 0
    return accurate & ~in_long_gap & ~(starts | np.roll(starts, -1))


def _split(starts: Mask, lost_cells: Mask, shortest: int) -> tuple[Mask, list[int]]:
    """The rows that are kept, and the lengths of their sequences."""
    lost = np.asarray(lost_cells.any(axis=1))
    pieces = np.cumsum(starts | lost)
    lengths = np.bincount(pieces[~lost], minlength=pieces[-1] + 1)
    return ~lost & (lengths[pieces] >= shortest), lengths[lengths >= shortest].tolist()
