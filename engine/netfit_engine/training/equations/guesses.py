"""Where a fit of equations starts, and the units that it moves in."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.data.samples import Samples
from netfit_engine.equations.dynamics import first_readings
from netfit_engine.equations.loss import Chart, EquationLoss
from netfit_engine.equations.program import Program
from netfit_engine.equations.system import System

_UNIT_SHARE = 0.1
"""Of a guess. Below about this, a number moves by amounts and no longer by shares."""
_DECADES = 1.5
_MOST_ROWS = 20_000
_HORIZON_GROWTH = 8
_MOST_PIECES = 2_000
_ROUGHEST = 10
"""A dead time may be this many times its guess."""
_ROWS_PER_LEAD = 10


def plain_chart(system: System, longest_dead_time: float) -> Chart:
    """With the bounds, and no units yet."""
    count, spec = len(system.weights), system.spec
    bounds = np.tile([-np.inf, np.inf], (count, 1))
    for place, name in enumerate(system.parameters):
        bounds[place] = spec.parameters[name].bounds
        if any(delay.dead_time == name for delay in system.delays):
            bounds[place] = bounds[place].clip(
                0.0, max(longest_dead_time, spec.parameters[name].start)
            )
    for place, variable in enumerate(system.variables, system.starts.start):
        bounds[place] = variable.spec.bounds
    return Chart(np.zeros(count), *bounds.T.copy())


def request_weights(system: System) -> Floats:
    """The request's guesses, with 0 for a start that it leaves out, and sizes of 1."""
    weights, spec = np.zeros(len(system.weights)), system.spec
    weights[: len(system.parameters)] = [spec.parameters[name].start for name in system.parameters]
    weights[system.starts] = [variable.spec.start or 0.0 for variable in system.variables]
    weights[system.starts.stop :] = 1.0
    return weights


def fitted_sequences(program: Program, samples: Samples) -> list[range]:
    """Without the first rows, which under a dead time answer inputs from before the record.

    They stay where little else could tell the fit, as in a step test that begins at once.
    """
    system, longest = program.system, 0.0
    if system.is_anchored or not system.delays:
        return list(samples.sequences)
    for time in (delay.dead_time for delay in system.delays):
        if isinstance(time, str):
            parameter = system.spec.parameters[time]
            time = min(_ROUGHEST * parameter.start or np.inf, parameter.bounds[1])
        longest = max(longest, time / program.step)
    delayed, fitted = samples.inputs[:, list(map(program.source, system.delays))], []
    for rows in samples.sequences:
        lead = ceil(min(longest, len(rows) // _ROWS_PER_LEAD))
        moves = np.abs(np.diff(delayed[rows], axis=0))
        fitted.append(rows[lead:] if (3 * moves[:lead].sum(0) < moves.sum(0)).all() else rows)
    return fitted


def guessed_weights(program: Program, samples: Samples, first: range) -> Floats:
    """A measured state that has no `start` takes its first reading."""
    system, weights = program.system, request_weights(program.system)
    starts = weights[system.starts]
    for number, readings in first_readings(program, samples.targets, [first]):
        if system.variables[number].spec.start is None:
            starts[number] = np.nan_to_num(readings[0])
    for number, variable in enumerate(system.variables):
        starts[number] = np.clip(starts[number], *variable.spec.bounds)
    return weights


def with_readings(loss: EquationLoss, starts: Floats) -> Floats:
    """The pieces' starts, with each measured state at its first reading."""
    starts = starts.copy()
    for variable, readings in loss.first_readings:
        starts[:, variable] = np.where(np.isnan(readings), starts[:, variable], readings)
    return starts


def with_units(chart: Chart, weights: Floats, loss: EquationLoss) -> Chart:
    """A guess of 0 says nothing of the size, so that unit is what moves the outputs by about their
    spread. `loss` has no units, and no piece has starts of its own."""
    system, units = loss.program.system, np.zeros(len(weights))
    places = np.r_[: len(system.parameters), system.starts]
    units[places] = _UNIT_SHARE * np.abs(weights[places])
    for variable, _ in loss.first_readings:
        column = loss.program.outputs.index(system.variables[variable].slot)
        units[system.starts.start + variable] += loss.program.targets[column].scale
    if len(unknown := places[units[places] == 0]):
        jacobian = loss.local(weights).jacobian[:, np.searchsorted(loss.freedom.shared, unknown)]
        effects = np.sqrt(np.mean(jacobian**2, axis=0))
        units[unknown] = np.where((effects > 1e-100) & (effects < 1e100), 1.0 / effects, 1.0)
    return chart._replace(units=units)


def scattered(system: System, chart: Chart, weights: Floats, rng: np.random.Generator) -> Floats:
    """Another guess, with each parameter up to thirty times more or less."""
    weights = weights.copy()
    own = system.starts.start + len(system.states)
    for place in np.r_[: len(system.parameters), own : system.starts.stop]:
        size = weights[place] or rng.choice([-0.3, 0.3]) * chart.units[place]
        ends = np.sort(size * 10.0 ** np.array([-_DECADES, _DECADES]))
        ends = np.abs(ends.clip(chart.low[place], chart.high[place]))
        if ends.min() > 0:
            weights[place] = np.copysign(np.exp(rng.uniform(*np.log(np.sort(ends)))), size)
    return weights.clip(chart.low, chart.high)


def shooting_horizons(samples: Samples, states: int, most: int | None) -> Sequence[int]:
    """The lengths of pieces for multiple shooting. In the first, the targets begin to change."""
    longest = max(samples.sequences, key=len)
    targets = samples.targets[longest.start : longest.stop][:_MOST_ROWS]
    is_known = ~np.isnan(targets)
    centred = np.where(is_known, targets - np.nansum(targets, 0) / is_known.sum(0).clip(1), 0.0)
    spectrum = np.abs(np.fft.rfft(centred, 2 * len(centred), axis=0)) ** 2
    correlation = np.fft.irfft(spectrum, axis=0)[: len(centred)].sum(axis=1)
    for_states = (2 * states + 2) * len(targets) / max(is_known.sum(), 1)
    first = max(int(np.argmax(correlation < correlation[0] / 2)), int(for_states), 3)
    horizon, horizons = int(max(first, len(samples.targets) / _MOST_PIECES)), []
    while states and 2 * horizon <= (most or len(longest)):
        horizons.append(horizon)
        horizon *= _HORIZON_GROWTH
    return horizons
