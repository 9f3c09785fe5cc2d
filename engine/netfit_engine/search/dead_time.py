"""How many steps pass before each input shows in the outputs."""

import numpy as np

from netfit_engine.data.samples import Samples
from netfit_engine.training.schedules.regressors import ridge

_MOST_ROWS = 4000
_MOST_REGRESSORS = 600
_LONGEST = 200
_ORDER = 3
_LEAST_GAIN = 0.1
"""A dead time counts if it takes this share off the squared one-step error."""


def dead_times(samples: Samples) -> tuple[int, ...]:
    """Slides each input's few taps along a small ARX model, and keeps their best place."""
    inputs, targets = int(samples.inputs.shape[1]), samples.targets.shape[1]
    typical = int(np.median([len(rows) for rows in samples.sequences]))
    reach = min(_LONGEST, typical // 8, _MOST_REGRESSORS // max(inputs, 1))
    if not inputs or reach <= 2 * _ORDER or samples.is_classification:
        return (0,) * inputs
    origins = np.r_[tuple(slice(rows.start + reach, rows.stop) for rows in samples.sequences)]
    origins = origins[:: -(-len(origins) // _MOST_ROWS)]
    by_input = samples.inputs[origins[:, None] - np.arange(reach)].transpose(0, 2, 1)
    by_output = samples.targets[origins[:, None] - np.arange(_ORDER, -1, -1)]
    table = np.hstack(
        [np.ones((len(origins), 1)), *(a.reshape(len(a), -1) for a in (by_input, by_output))]
    )
    table = table[~np.isnan(table).any(axis=1)]
    if len(table) < 10 * _ORDER * (inputs + targets):
        return (0,) * inputs
    # A triangular factor gives the same least squares as the rows, and is small.
    table = np.asarray(np.linalg.qr(table, mode="r"))
    always = [0, *range(1 + inputs * reach, table.shape[1] - targets)]

    def misfit(delays: list[int]) -> float:
        taps = [1 + i * reach + d + tap for i, d in enumerate(delays) for tap in range(_ORDER)]
        known, wanted = table[:, always + taps], table[:, -targets:]
        return float(
            np.log(((known @ ridge(known, wanted) - wanted) ** 2).sum(axis=0) + 1e-30).sum()
        )

    found = [0] * inputs
    for signal in range(inputs):
        misfits = [
            misfit([*found[:signal], d, *found[signal + 1 :]]) for d in range(reach - _ORDER)
        ]
        if min(misfits) < misfits[0] + np.log(1 - _LEAST_GAIN):
            found[signal] = int(np.argmin(misfits))
    return tuple(found)
