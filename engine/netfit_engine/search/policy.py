"""Every number that steers `auto`. Errors are held-out mean squared errors."""

from dataclasses import dataclass
from math import log


@dataclass(frozen=True)
class Policy:
    # The budget. Shares of it are in core-seconds.
    nominal_cores: int = 2
    first_round_share: float = 0.2
    candidate_share: float = 0.06
    first_round_allowance: float = 3.0
    """Folds, and the first round's candidates, may cost this many times their share."""
    final_share: tuple[float, float] = (0.05, 0.45)
    """The least and the most that is kept for training on all rows."""
    most_lm_weights: int = 2000
    """Larger networks train with L-BFGS, whose iterations are cheaper and gain less."""
    lbfgs_iterations: int = 8
    """Counted as one of LM."""

    # Held-out rows.
    explored_rows: tuple[int, int] = (2000, 50_000)
    """Larger data is thinned to within these, until the first round is quick."""
    explored_cycles: int = 12
    """But never to fewer cycles of its season."""
    folded_rows: tuple[int, int] = (500, 3000)
    """Static data always has folds up to the first. Up to the second, any may, if time allows."""
    random_folds: int = 5
    contiguous_folds: int = 4
    held_out_share: float = 0.2

    # The space of candidates.
    short_record: int = 2000
    reach: tuple[int, int] = (10, 20)
    """The longest delay in a short record, and in a longer one."""
    series_horizon: tuple[int, int] = (2, 20)
    """A series with no input cannot be expected to keep its phase through a long free run."""
    least_state_horizon: int = 10
    slow_change: float = 0.05
    """Of a target's spread, in one step."""
    most_table_rows: int = 32

    # Proposals.
    new_candidates: int = 8
    parent_decay: float = 0.35
    """The chance that the best candidate not yet passed over is the next parent."""
    gains: tuple[float, float] = (0.4, 7.0)
    penalty_scales: tuple[float, float] = (0.01, 20.0)

    # Successive halving.
    rungs: tuple[int, ...] = (40, 80, 160, 320, 640)
    """The iterations after which a candidate must earn more."""
    promotions: int = 4
    unawaited_share: float = 0.125
    """Of the trials so far."""
    patience: int = 30
    least_progress: float = log(1.04)
    """Exploring ends once the last `patience` trials have gained less."""
    least_change: float = 1e-3
    """Of a dynamic run's error, in an iteration that is worth taking."""

    # The ensemble.
    least_gain: float = log(1.02)
    standard_errors: float = 1.5
    """A dynamic model must gain that much, and so many standard errors, over a simpler one."""
    members_of_a_fold: int = 4
    members_of_a_mean: int = 8
    members_of_a_median: int = 13
    candidates_for_a_member: int = 3
    """Static members are picked from this many times as many of the best of each type."""
    price_of_variety: float = 1.04
    """More static members do better on unfamiliar inputs, so they may cost this factor in error."""
    least_of_a_median: int = 3
    price_of_a_copy: float = 1.3
    """For a median, a run's error grows by this factor with each better run of its kind."""
    close: float = 4.0
    """A run may join if its error is within this factor of the fold's best."""
    price_of_a_smoother: float = 1.5
    """A seasonal series keeps its smoother unless that costs this factor."""
    luck: float = 3.0
    """Standard errors of the linear classifier's error rate."""
    most_luck: float = 0.75
    long_run_allowance: float = 2.0
    """A whole sequence's free run counts against a network once it is this much worse than the
    held-out stretches, which may simply be the easier rows."""

    # Training on all rows.
    settling_iterations: int = 28
    least_final_iterations: int = 15
    astray: float = 4.0
    """A run is dropped if its error ends this far above both its own past and the other runs."""


POLICY = Policy()
