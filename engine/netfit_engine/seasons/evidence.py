"""Whether a season tells more of a target than its inputs and its recent past do."""

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.recursion import recursion
from netfit_engine.training.schedules.regressors import ridge

MOST_TARGETS = 16
"""Seasons are looked for in the first so many."""
_MOST_FEATURES = 100
_ROWS_PER_FEATURE = 10
_DECAYS = (0.8, 0.5, 0.95, 0.99)
_TESTED_ROWS = 4000
_LEAST_GAIN = 0.05
"""In the log of the squared error, in each half of the record."""
_LEAST_EVIDENCE = 20.0
"""Twice the log of the likelihood ratio."""
_REPEATING_SHARE = 0.35


def features_of(inputs: Floats) -> Floats:
    """A rough basis for whatever the inputs may cause: they, their sizes, and lags of both."""
    most = min(_MOST_FEATURES, len(inputs) // _ROWS_PER_FEATURE)
    plain = inputs[:, :most] - inputs[:, :most].mean(axis=0)
    both = np.hstack([plain, np.abs(plain) - np.abs(plain).mean(axis=0)])
    count = max(most // max(both.shape[1], 1) - 1, 0)
    lagged = [recursion([decay], (1 - decay) * both) for decay in _DECAYS[:count]]
    return np.hstack([both, *lagged])[:, :most]


def regressed(features: Floats, targets: Floats) -> Floats:
    """Least-squares coefficients, from the rows that measure every target."""
    whole = ~np.isnan(targets).any(axis=1)
    if not 0 < features.shape[1] < whole.sum() / 2:
        return np.zeros((features.shape[1], targets.shape[1]))
    features = features[whole]
    return ridge(features - features.mean(axis=0), targets[whole], 1e-4)


def split_by_inputs(features: Floats, targets: Floats, times: Floats) -> tuple[Floats, Floats]:
    """What the inputs explain of the targets, and what neither they nor a straight trend do."""
    line = (times - times.mean()) / (times.std() or 1.0)
    coefficients = regressed(np.column_stack([features, line]), targets)
    explained = features @ coefficients[:-1]
    return explained, targets - explained - np.outer(line, coefficients[-1])


def delayed(series: Floats, steps: int) -> Floats:
    return np.append(np.full(steps, np.nan), series)[: len(series)]


def inputs_repeat(explained: Floats, period: int) -> bool:
    """An experiment that plays its inputs again has no season, though all in it repeats."""
    moves, changes = (explained - delayed(explained, n) for n in (max(period // 3, 1), period))
    repeated = np.sum(moves[np.abs(changes) < 0.1 * np.abs(moves)] ** 2)
    return bool(repeated > _REPEATING_SHARE * np.sum(moves[period:] ** 2))


def foretells(guide: Floats, series: Floats, period: int) -> bool:
    """Whether a guide to each row, which owes nothing to that row, clearly improves a forecast
    from the recent past. A sharp season shows at a short lead, and a smooth one at a long lead."""
    stride = len(series) // _TESTED_ROWS + 1
    for lead in 4 ** np.arange(int(np.log2(max(period, 2) / 2) / 2) + 1):
        rows = np.arange(3 * lead, len(series), stride)
        recent = [series[rows - lag * lead] for lag in (1, 2, 3)]
        table = np.column_stack([*recent, guide[rows - lead], guide[rows], series[rows]])
        table = table[~np.isnan(table).any(axis=1)]
        independent = len(table) * min(stride / lead, 1.0)
        if independent >= 2 * table.shape[1] and _is_clear(table - table.mean(axis=0), independent):
            return True
    return False


def _is_clear(table: Floats, independent: float) -> bool:
    """The last column is wanted, and the two before it are the guide's."""
    wanted, fits = table[:, -1], (table[:, :-3], table[:, :-1])
    coefficients = [ridge(known, wanted) for known in fits]
    squares = np.array([(k @ c - wanted) ** 2 for k, c in zip(fits, coefficients, strict=True)])
    parts = (squares, *np.array_split(squares, 2, axis=1))
    # Rounding errors may repeat too.
    sums = np.array([part.sum(axis=1) for part in parts]) + 1e-16 * len(table)
    overall, *halves = np.log(sums[:, 0] / sums[:, 1])
    is_steady = coefficients[1][-1] > 0 and min(halves) > _LEAST_GAIN
    return bool(is_steady and independent * overall > _LEAST_EVIDENCE)
