"""Judges groups of `auto`'s runs by their combined error on held-out rows."""

from collections.abc import Sequence
from functools import cached_property, reduce
from math import inf, sqrt
from statistics import fmean
from typing import NamedTuple

import numpy as np

from netfit_engine.arrays import Floats, Ints
from netfit_engine.model.model import Combine
from netfit_engine.search.entries import Entry
from netfit_engine.search.explorer import Explorer
from netfit_engine.search.running import fold_trainers
from netfit_engine.search.selection import Pick, best_entry, best_linear, best_picks
from netfit_engine.search.stability import disagreement
from netfit_engine.search.trials import Trial
from netfit_engine.training.held_out import HeldOut
from netfit_engine.training.trainer import Trainer

_MEMBERS_OF_A_FOLD = 4
_MEMBERS_OF_ONE_SPLIT = {"mean": 8, "median": 13}
_PRICE_OF_VARIETY = 1.04
_PRICE_OF_THREE = 1.15
"""More members do better on unfamiliar inputs, so they may cost these factors in held-out error."""
_LUCK = 3.0
"""Standard errors of the linear classifier's error rate."""
_MOST_LUCK = 0.75
_JUDGES_OF_DOUBT = 5
_PRICE_OF_DOUBT = 0.01
"""They may also cost this share of their disagreement on an unfamiliar input."""


class _Prediction(NamedTuple):
    rows: Ints
    held_out: HeldOut
    outputs: Floats


def all_folds(entry: Entry) -> list[Pick]:
    return [Pick(entry, fold) for fold in range(len(entry.folds))]


class Jury:
    def __init__(self, explorer: Explorer, entries: Sequence[Entry]) -> None:
        self.explorer, self.entries = explorer, entries
        self.linear = best_linear(entries)
        self._predicted: dict[tuple[int, int], _Prediction | None] = {}
        # A median survives a member that runs away on an input unlike the training data.
        is_simulation = explorer.plan.dynamic and not explorer.samples.is_classification
        self.combine: Combine = "median" if is_simulation else "mean"

    def trainer(self, trial: Trial, fold: int | None) -> Trainer:
        return fold_trainers(self.explorer.plan, self.explorer.samples, None, trial, fold)[0]

    def _prediction(self, pick: Pick) -> _Prediction | None:
        if (key := (pick.entry.trial.entry, pick.fold)) not in self._predicted:
            trainer, self._predicted[key] = self.trainer(pick.entry.trial, pick.fold), None
            if len((recipe := trainer.recipe).held_out_rows):
                outputs = recipe.held_out_outputs(trainer.member(pick.result.runs[0].best))
                self._predicted[key] = _Prediction(recipe.held_out_rows, trainer.held_out, outputs)
        return self._predicted[key]

    def _by_fold(self, picks: Sequence[Pick]) -> list[tuple[HeldOut, list[Floats]]]:
        folds: dict[int, list[_Prediction]] = {}
        for pick in picks:
            if prediction := self._prediction(pick):
                folds.setdefault(pick.fold, []).append(prediction)
        return [self._on_shared_rows(predictions) for predictions in folds.values()]

    def _on_shared_rows(self, predictions: Sequence[_Prediction]) -> tuple[HeldOut, list[Floats]]:
        """In short sequences, a network that needs more history predicts fewer held-out rows."""
        shared = reduce(np.intersect1d, (prediction.rows for prediction in predictions))
        kept, first = np.isin(predictions[0].rows, shared), predictions[0].held_out
        held_out = HeldOut(
            first.targets[kept], first.weights[kept], first.is_classification, self.combine
        )
        return held_out, [each.outputs[np.isin(each.rows, shared)] for each in predictions]

    def error(self, picks: Sequence[Pick]) -> float:
        """Of each fold's picks, combined, on that fold's rows."""
        return fmean(
            [rows.squared_error(outputs) for rows, outputs in self._by_fold(picks)] or [inf]
        )

    def residuals(self, picks: Sequence[Pick]) -> Floats:
        parts = [rows.residuals(outputs) for rows, outputs in self._by_fold(picks)]
        return np.concatenate([self.explorer.samples.targets[:0], *parts])

    @cached_property
    def shortlist(self) -> list[Pick]:
        """Best first. It needs no predictions, so it is cheap to ask for in every round."""
        folds = self.explorer.layout.folds
        if not any(entry.folds for entry in self.entries):
            return []
        if not self.explorer.plan.request.training.ensemble:
            return best_picks([best_entry(self.entries)], folds, 1)[:1]
        each = _MEMBERS_OF_A_FOLD if folds > 1 else _MEMBERS_OF_ONE_SPLIT[self.combine]
        return best_picks(self.entries, folds, each, only_close=not self._weighs_doubt)

    @property
    def _weighs_doubt(self) -> bool:
        has_inputs = self.explorer.samples.inputs.shape[1] > 0
        return self.combine == "median" and self.explorer.layout.folds == 1 and has_inputs

    @cached_property
    def doubt(self) -> float:
        """Where a record repeats itself, networks can match its held-out rows and still differ
        widely on any other input. Small differences in held-out error then say little."""
        best = self.shortlist[:_JUDGES_OF_DOUBT]
        if not (self._weighs_doubt and best):
            return 0.0
        members = [self.trainer(p.entry.trial, p.fold).member(p.result.runs[0].best) for p in best]
        return _PRICE_OF_DOUBT * float(np.nan_to_num(disagreement(members, self.explorer.samples)))

    def linear_error(self, picks: Sequence[Pick]) -> float:
        """On the folds of these picks, since some folds are harder than others."""
        assert self.linear
        return fmean(self.linear.folds[fold].error for fold in {pick.fold for pick in picks})

    def beats_linear(self, picks: Sequence[Pick]) -> bool:
        if not (picks and self.linear):
            return bool(picks)
        mark = self.linear_error(picks)
        if self.explorer.samples.is_classification:
            # Among many runs, some get a few more held-out labels right by luck alone.
            rate, rows = sqrt(mark), max(len(self.residuals(picks)), 1)
            luck = _LUCK * sqrt(rate * max(1.0 - rate, 0.0) / rows)
            mark = (rate - min(luck, _MOST_LUCK * rate)) ** 2
        return self.explorer.plan.request.training.error_goal < mark > self.error(picks)

    def fallback(self) -> Pick:
        picks = all_folds(self.linear or best_entry(self.entries))
        return min(picks, key=lambda pick: (not pick.result.stable, pick.result.error))

    def verdict(self) -> list[Pick]:
        """The runs that should make the model."""
        picks = self.shortlist
        if picks and self.explorer.layout.folds == 1:
            errors = [self.error(picks[: last + 1]) for last in range(len(picks))]
            prices = [_PRICE_OF_THREE if n == 2 else _PRICE_OF_VARIETY for n in range(len(picks))]
            good = np.flatnonzero(np.array(errors) <= np.multiply(prices, min(errors)) + self.doubt)
            picks = picks[: good[-1] + 1]
        return picks if self.beats_linear(picks) else [self.fallback()]
