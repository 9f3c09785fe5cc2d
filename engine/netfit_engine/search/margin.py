"""Whether more candidates beat fewer by more than the luck of many tries.

The best of many errors on some rows flatters. So the held-out rows are taken in parts, and each
part scores the candidates that did best on the other parts.
"""

from collections.abc import Sequence

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.search.policy import POLICY
from netfit_engine.search.standings import Standing


def _log_errors(standings: Sequence[Standing]) -> Floats:
    """(candidates, parts). One wild part does not bury a candidate."""
    logs = np.log(np.clip([standing.part_errors for standing in standings], 1e-24, 1e24))
    return np.asarray(np.minimum(logs, logs.min(axis=0) + POLICY.promising))


def _fair_errors(standings: Sequence[Standing], members: int) -> Floats:
    logs = _log_errors(standings)
    ranked = np.argsort(logs.sum(axis=1, keepdims=True) - logs, axis=0, kind="stable")
    return np.asarray(np.median(np.take_along_axis(logs, ranked[:members], axis=0), axis=0))


def win(challengers: Sequence[Standing], holders: Sequence[Standing]) -> bool:
    """Their best one or few must do better, where the latest part counts double."""
    if not holders:
        return True
    mark = _fair_errors(holders, 1)
    gains = (mark - _fair_errors(challengers, size) for size in (1, POLICY.least_of_a_median))
    return any(np.append(gain, gain[0]).mean() > POLICY.least_gain for gain in gains)


def best_of(standings: Sequence[Standing]) -> Standing:
    return standings[int(_log_errors(standings).mean(axis=1).argmin())]
