"""Selects the runs that make `auto`'s model, by their combined error on held-out rows.

For rows in time order, each fold names its own few best stable runs, because on short records one
candidate's runs differ as much as candidates do. For other rows, candidates join with all their
folds' runs. The best linear candidate is the fallback and the mark to beat.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache, cached_property, partial, reduce
from math import inf, sqrt
from statistics import fmean

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.data.samples import Samples
from netfit_engine.families.family import Family
from netfit_engine.fitting.runs import schedules_for
from netfit_engine.model.model import Combine, Member
from netfit_engine.search.blend import with_smoother
from netfit_engine.search.forward_selection import forward_selection
from netfit_engine.search.margin import best_of, wins
from netfit_engine.search.policy import POLICY
from netfit_engine.search.standings import FoldRun, Standing, best_standing, ranked
from netfit_engine.search.trials import Validation
from netfit_engine.seasons.periods import best_period
from netfit_engine.training.held_out import HeldOut, Validated
from netfit_engine.training.schedule import Schedule


def varied(ranking: Sequence[FoldRun]) -> list[FoldRun]:
    """Each run counts as worse for every better one of its kind. Those share their faults, and a
    search breeds many of them, so they would outvote the rest."""
    seen: Counter[Hashable] = Counter()
    prices = []
    for run in ranking:
        kind = run.trial.candidate.kind
        prices.append(run.result.error * POLICY.price_of_a_copy ** seen[kind])
        seen[kind] += 1
    return [ranking[place] for place in np.argsort(prices, kind="stable")]


def _close_to_the_best(runs: list[FoldRun]) -> list[FoldRun]:
    """But at least three, which it takes to outvote one that runs away."""
    bounds = {run.fold: POLICY.close * run.result.error for run in reversed(runs)}
    close = [run for run in runs if run.result.error <= bounds[run.fold]]
    return max(close, runs[: POLICY.least_of_a_median], key=len)


class EnsembleSelector:
    def __init__(
        self,
        samples: Samples,
        validation: Validation,
        standings: Sequence[Standing],
        *,
        combines: bool,
        error_goal: float,
    ) -> None:
        self.samples, self.standings, self._validation = samples, standings, validation
        self._combines, self._error_goal = combines, error_goal
        self._trained: dict[tuple[int, int], tuple[Schedule, Member]] = {}
        self._split = cache(partial(validation.split, samples))  # it may copy the rows
        self._outputs: dict[tuple[int, int], Floats] = {}
        # A median survives a member that runs away on later inputs, unlike the training data.
        extrapolates = validation.contiguous and not samples.is_classification
        self.combine: Combine = "median" if extrapolates else "mean"

    @cached_property
    def linear(self) -> Standing | None:
        """The mark to beat. A trained linear candidate must itself beat plain least squares, and
        one with no rest point must beat both."""
        tiers: dict[tuple[bool, bool], list[Standing]] = {}
        for standing in self.standings:
            network, tuning = standing.trial.candidate.network, standing.trial.candidate.tuning
            if standing.is_stable and isinstance(network, Family) and network.is_linear:
                tiers.setdefault((network.integrates, not tuning.untrained), []).append(standing)
        mark = None
        for best in (best_of(tiers[tier]) for tier in sorted(tiers)):
            if mark is None or self._wins(best.fold_runs, mark):
                mark = best
        return mark

    def _wins(self, runs: Sequence[FoldRun], holder: Standing) -> bool:
        folds = dict.fromkeys(run.fold for run in runs)
        challenger = self.validated(runs)
        held = self.validated([holder.fold_runs[fold] for fold in folds])
        return len(challenger) == len(held) > 0 and wins(challenger, held)

    def trained(self, run: FoldRun) -> tuple[Schedule, Member]:
        if run.key not in self._trained:
            trial, split = run.trial, self._split(run.fold)
            schedule = schedules_for(trial.candidate.network, trial.training, split, None)[0]
            best = run.result.runs[0].best
            self._trained[run.key] = schedule, schedule.member(best.stage, best.point)
        return self._trained[run.key]

    def _outputs_at(self, run: FoldRun, rows: Ints) -> Floats:
        schedule, member = self.trained(run)
        if run.key not in self._outputs:
            self._outputs[run.key] = schedule.held_out_outputs(member)
        return self._outputs[run.key][np.isin(schedule.held_out_rows, rows)]

    def validated(self, runs: Sequence[FoldRun]) -> list[Validated]:
        """Each fold's held-out rows, and its runs' outputs there."""
        folds: dict[int, list[FoldRun]] = {}
        for run in runs:
            if len(self.trained(run)[0].held_out_rows):
                folds.setdefault(run.fold, []).append(run)
        predictions = []
        for group in folds.values():
            # In short sequences, a network that needs more history predicts fewer held-out rows.
            schedules = [self.trained(run)[0] for run in group]
            shared = reduce(np.intersect1d, (schedule.held_out_rows for schedule in schedules))
            held_out = HeldOut.of(schedules[0].split.samples, shared, self.combine)
            predictions.append((held_out, [self._outputs_at(run, shared) for run in group]))
        return predictions

    def error(self, runs: Sequence[FoldRun]) -> float:
        """Of each fold's runs, combined, on that fold's rows."""
        errors = [rows.squared_error(outputs) for rows, outputs in self.validated(runs)]
        return fmean(errors) if errors else inf

    @cached_property
    def shortlist(self) -> list[FoldRun]:
        """The folds' best runs, then their second best, and so on. It needs no predictions,
        so it is cheap to ask for in every round."""
        if not any(standing.folds for standing in self.standings):
            return []
        if not self._combines:
            return [run for run in best_standing(self.standings).fold_runs if run.result.stable][:1]
        each = POLICY.members_of_a_median if self.combine == "median" else POLICY.members_of_a_mean
        if self._validation.folds > 1:
            each = POLICY.members_of_a_fold
        by_fold = [ranked(self.standings, fold) for fold in range(self._validation.folds)]
        if self.combine == "median":
            by_fold = list(map(varied, by_fold))
        return [own[place] for place in range(each) for own in by_fold if place < len(own)]

    def linear_error(self, runs: Sequence[FoldRun]) -> float:
        """On the folds of these runs, since some folds are harder than others."""
        assert self.linear
        return fmean(self.linear.folds[fold].error for fold in {run.fold for run in runs})

    def _beats_linear(self, runs: Sequence[FoldRun]) -> bool:
        if not (runs and self.linear):
            return bool(runs)
        mark = self.linear_error(runs)
        if self.samples.is_classification:
            # Among many runs, some get a few more held-out labels right by luck alone.
            rate = sqrt(mark)
            rows = max(sum(len(held_out.targets) for held_out, _ in self.validated(runs)), 1)
            luck = POLICY.luck * sqrt(rate * max(1.0 - rate, 0.0) / rows)
            mark = (rate - min(luck, POLICY.most_luck * rate)) ** 2
        linear_suffices = mark <= self._error_goal
        if linear_suffices or self.error(runs) >= mark:
            return False
        return self.combine == "mean" or self._wins(runs, self.linear)

    def select(self) -> list[FoldRun]:
        runs, is_series = self._best_runs(), not self.samples.input_codings
        if self._combines and is_series and (season := best_period(self.samples)):
            return with_smoother(runs, self.standings, season, self.error)
        return runs

    def _best_runs(self) -> list[FoldRun]:
        runs = self.shortlist
        if self._combines and not self._validation.contiguous:
            runs = self._complementary_runs()
        else:
            runs = _close_to_the_best(runs)
        return runs if self._beats_linear(runs) else [self.fallback]

    @property
    def fallback(self) -> FoldRun:
        runs = (self.linear or best_standing(self.standings)).fold_runs
        return min(runs, key=lambda run: (not run.result.stable, run.result.error))

    def _complementary_runs(self) -> list[FoldRun]:
        most = POLICY.members_of_a_fold if self._validation.folds > 1 else POLICY.members_of_a_mean
        by_type: dict[str, list[Standing]] = {}
        for standing in sorted(self.standings, key=lambda standing: standing.error):
            if standing.is_stable:
                by_type.setdefault(standing.trial.candidate.network.type, []).append(standing)
        each = POLICY.candidates_for_a_member * most
        pool = [standing for best in by_type.values() for standing in best[:each]]
        folds = self.validated([run for standing in pool for run in standing.fold_runs])
        places = forward_selection(folds, most) if folds else []
        return [run for place in places for run in pool[place].fold_runs]
