"""Whether some runs beat others by more than the luck of many tries.

The best of many errors flatters, and the more so where errors differ from one stretch of rows to
the next. So a gain must stand out from its own scatter over the parts of the held-out rows.
"""

from collections.abc import Sequence

import numpy as np

from netfit_engine.search.policy import POLICY
from netfit_engine.search.standings import Standing
from netfit_engine.training.held_out import Validated


def _log_errors(folds: Sequence[Validated]) -> list[float]:
    """On each fold, or on consecutive parts of the only one."""
    parts = POLICY.contiguous_folds if len(folds) == 1 else 1
    errors = [error for rows, outputs in folds for error in rows.part_errors(outputs, parts)]
    return list(np.log(np.clip(errors, 1e-24, 1e24)))


def wins(challenger: Sequence[Validated], holder: Sequence[Validated]) -> bool:
    """Both are on the same folds."""
    gains = np.subtract(_log_errors(holder), _log_errors(challenger))
    luck = POLICY.standard_errors * gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > POLICY.least_gain + luck)


def best_of(standings: Sequence[Standing]) -> Standing:
    return min(standings, key=lambda each: sum(np.log(fold.error + 1e-24) for fold in each.folds))
