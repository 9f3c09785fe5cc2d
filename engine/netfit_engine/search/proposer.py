"""The candidates that `auto` starts with, and the changes that it makes to good ones."""

from collections.abc import Sequence

import numpy as np

from netfit_engine.data.samples import Samples
from netfit_engine.families.family import Changes, Family, SearchSpace
from netfit_engine.families.mlp import Mlp
from netfit_engine.families.registry import FAMILIES
from netfit_engine.families.seasonal import Seasonal
from netfit_engine.search.budget import Budget
from netfit_engine.search.policy import POLICY
from netfit_engine.search.standings import Standing
from netfit_engine.search.trials import Candidate, Trial, Validation
from netfit_engine.seasons.periods import learnable
from netfit_engine.training.held_out import HeldOut
from netfit_engine.training.options import Training, Tuning

_SLOWNESS_ROWS = 50_000
_NOMINAL_ROWS = 1000


def search_space(
    samples: Samples, dynamic: bool, asked: Training, dead_times: Sequence[int]
) -> SearchSpace:
    rows, (inputs, outputs) = len(samples.targets), samples.widths
    horizon, seasons = asked.horizon, learnable(samples)
    if not (horizon or samples.input_codings):
        horizon = int(np.clip(rows // 20, *POLICY.series_horizon))
        horizon = max([horizon, *(min(season, rows // 8) for season in seasons)])
    typical = int(np.median([len(sequence) for sequence in samples.sequences]))
    reach = POLICY.reach[0] if rows < POLICY.short_record else POLICY.reach[1]
    looks_far = horizon is None or horizon > POLICY.least_state_horizon
    is_colored = samples.undisturbed is not None
    return SearchSpace(
        rows=rows,
        inputs=inputs,
        outputs=outputs,
        task=samples.task,
        is_dynamic=dynamic,
        horizon=horizon,
        reach=max(min(reach, typical // 5 + 1, _measurements(samples) // 2), 1),
        dead_times=dead_times,
        suits_hidden_states=dynamic and looks_far and not samples.is_classification,
        is_disturbed_loop=samples.is_disturbed_loop,
        may_drift=is_colored and not samples.feedback and asked.noise == "auto",
        is_slow=dynamic and _is_slow(samples),
        seasons=seasons,
    )


def _is_slow(samples: Samples) -> bool:
    targets = samples.targets[:_SLOWNESS_ROWS]
    changes = np.abs(np.diff(targets, axis=0))
    if np.isnan(changes).all(axis=0).any():
        return False
    steps = np.nanmean(changes, axis=0)
    return bool(np.all(steps < POLICY.slow_change * np.nanstd(targets, axis=0)))


def _measurements(samples: Samples) -> int:
    """Of the sparsest target in the best sequence. A start takes one for each output delay."""
    starts = [sequence.start for sequence in samples.sequences]
    counts = [np.add.reduceat(~np.isnan(column), starts) for column in samples.targets.T]
    return int(np.min(counts, axis=0).max())


def starting_candidates(space: SearchSpace, *, linear: bool) -> list[Candidate]:
    candidates = []
    for family in FAMILIES.values():
        for network, tuning in family.candidates(space):
            if tuning.untrained and space.is_disturbed_loop:  # it would only copy the pilot
                continue
            candidate = Candidate(network=network, tuning=tuning)
            if network.is_linear == linear and candidate not in candidates:
                candidates.append(candidate)
    # A short budget may end the first round early, and a season matters most.
    candidates.sort(key=lambda candidate: not isinstance(candidate.network, Seasonal))
    if not space.may_drift:
        return candidates
    # Slow dynamics can look like drift. Networks get a noise model from a linear parent.
    white = [c.replace(tuning=c.tuning.replace(white_noise=True)) for c in candidates]
    return white + [c for c in candidates if linear and not c.tuning.untrained]


class Proposer:
    def __init__(
        self, space: SearchSpace, budget: Budget, validation: Validation, issued: Sequence[Trial]
    ) -> None:
        self._space, self._budget, self._validation = space, budget, validation
        self._issued = issued

    def propose(self, ranking: Sequence[Standing], round_number: int) -> list[Candidate]:
        """The linear round is over in a moment, and gives users a first result to look at."""
        if round_number == 0:
            first, *others = starting_candidates(self._space, linear=True)
            return [first, *(c for c in others if self._budget.fits(c, self._validation))]
        return self._varied() if round_number == 1 else self._near_the_best(ranking, round_number)

    def _varied(self) -> list[Candidate]:
        """The two cheapest come first, so that a short budget still gives models. The rest are
        dearest first, so that the workers end together."""
        cheapest, *others = sorted(
            starting_candidates(self._space, linear=False),
            key=lambda candidate: self._budget.first_rung_seconds(candidate, _NOMINAL_ROWS),
        )
        times = POLICY.first_round_allowance
        others = [each for each in others if self._budget.affords(each, self._validation, times)]
        return [cheapest, *others[:1], *reversed(others[1:])]

    def _near_the_best(self, ranking: Sequence[Standing], round_number: int) -> list[Candidate]:
        rng = np.random.default_rng([self._validation.seed, round_number])
        candidates: list[Candidate] = []
        # No other seed changes these.
        linear = [trial.candidate for trial in self._issued if trial.candidate.network.is_linear]
        for _ in range(10 * POLICY.new_candidates):
            place = min(rng.geometric(POLICY.parent_decay), len(ranking)) - 1
            candidate = self._with_one_change(ranking[place].trial.candidate, rng)
            is_new = candidate not in candidates + linear
            if is_new and self._budget.affords(candidate, self._validation):
                candidates.append(candidate)
            if len(candidates) == POLICY.new_candidates:
                break
        return candidates

    def _with_one_change(self, parent: Candidate, rng: np.random.Generator) -> Candidate:
        """Or with none, which tries another seed."""
        assert isinstance(parent.network, Family)
        changes = parent.network.neighbours(self._space)
        if parent.tuning.untrained:
            return parent.replace(tuning=parent.tuning.replace(untrained=False))
        if not parent.network.is_linear:
            changes |= self._tunings_near(parent.tuning) | {"seed": []}
        name = str(rng.choice(list(changes)))
        if not (values := changes[name]):
            return parent
        change = {name: values[rng.integers(len(values))]}
        if name in Tuning.model_fields:
            return parent.replace(tuning=parent.tuning.replace(**change))
        return parent.replace(network=parent.network.replace(**change))

    def _tunings_near(self, tuning: Tuning) -> Changes:
        def near(value: float, factor: float, low: float, high: float) -> list[float]:
            return [other for other in (value / factor, value * factor) if low < other < high]

        changes: Changes = {
            "gain": near(tuning.gain, 2, *POLICY.gains),
            "penalty_scale": near(tuning.penalty_scale, 3, *POLICY.penalty_scales),
        }
        if self._space.may_drift:
            changes["white_noise"] = [not tuning.white_noise]
        return changes

    def for_a_lookup_table(self, best_error: float) -> list[Candidate]:
        """A few rows of which none can be told from the others, such as a truth table, are
        learned by heart. Other data gets no such candidates."""
        samples, rows = self._budget.samples, self._space.rows
        if self._space.is_dynamic or rows > POLICY.most_table_rows:
            return []
        mean = np.nanmean(samples.targets, axis=0) + np.zeros_like(samples.targets)
        guess = np.log(mean + 1e-12) if samples.is_classification else mean
        chance = HeldOut.of(samples, np.arange(rows)).squared_error([guess])
        if not chance or best_error < chance:
            return []
        network = Mlp(hidden=[max(rows // 2, 4)])
        return [Candidate(network=network, tuning=Tuning(penalty_scale=1e-3))] * 3
