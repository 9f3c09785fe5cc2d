"""From `auto`'s entries to one model, and the reasons for it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np

from engine.arrays import Floats
from engine.errors import NetfitError
from engine.model.model import Combine, Member, Model
from engine.progress import Outcome, StopReason
from engine.search.entries import Entry, describe, leaderboard, shown_error
from engine.search.explorer import Explorer
from engine.search.running import fold_trainers
from engine.search.selection import Pick, best_linear, best_picks
from engine.search.trials import Trial, TrialResult
from engine.spec import Mlp
from engine.training.fit import finish
from engine.training.held_out import error_quantiles
from engine.training.trainer import Run, Trainer, Tuning

_MEMBERS_OF_A_FOLD = 4
_MEMBERS_OF_ONE_SPLIT = 6
_MOST_TABLE_ROWS = 32


@dataclass(frozen=True)
class Assembly:
    explorer: Explorer
    entries: Sequence[Entry]

    @property
    def _combine(self) -> Combine:
        """A median survives a member that runs away on an input unlike the training data."""
        is_simulation = self.explorer.plan.dynamic and not self.explorer.samples.is_classification
        return "median" if is_simulation else "mean"

    def _trainer(self, trial: Trial, fold: int | None) -> Trainer:
        return fold_trainers(self.explorer.plan, self.explorer.samples, None, trial, fold)[0]

    @cached_property
    def best(self) -> list[Pick]:
        if not any(entry.folds for entry in self.entries):
            return []
        folds = self.explorer.layout.folds
        if not self.explorer.plan.request.training.ensemble:
            return best_picks([min(self.entries, key=_unstable_last)], folds, 1)[:1]
        each = _MEMBERS_OF_A_FOLD if folds > 1 else _MEMBERS_OF_ONE_SPLIT
        return best_picks(self.entries, folds, each)

    def _held_out(self, picks: Sequence[Pick]) -> tuple[float, Floats]:
        """The error and the residuals of each fold's picks, combined, on that fold's rows."""
        errors, residuals = [], [np.empty((0, self.explorer.samples.targets.shape[1]))]
        for fold in sorted({pick.fold for pick in picks}):
            own = [pick for pick in picks if pick.fold == fold]
            trainers = [self._trainer(pick.entry.trial, fold) for pick in own]
            if len(trainers[0].recipe.held_out_rows):
                outputs = [
                    trainer.recipe.held_out_outputs(trainer.member(pick.result.runs[0].best))
                    for trainer, pick in zip(trainers, own, strict=True)
                ]
                held_out = replace(trainers[0].held_out, how=self._combine)
                errors.append(held_out.error(outputs))
                residuals.append(held_out.residuals(outputs))
        return float(np.mean(errors)) if errors else inf, np.concatenate(residuals)

    def _all_folds(self, entry: Entry) -> list[Pick]:
        return [Pick(entry, fold) for fold in range(len(entry.folds))]

    def _beats_linear(self, picks: Sequence[Pick]) -> bool:
        if not (linear := best_linear(self.entries)):
            return bool(picks)
        if linear.error <= self.explorer.plan.request.training.error_goal or not picks:
            return False
        same_folds = [linear.folds[fold].error for fold in {pick.fold for pick in picks}]
        return self._held_out(picks)[0] < float(np.mean(same_folds))

    def _fallback(self) -> Pick:
        trained = [entry for entry in self.entries if entry.folds]
        if not trained:
            failures = (entry.results[-1].failure for entry in self.entries)
            raise NetfitError(f"No trial gave a model. {next(filter(None, failures), '')}".strip())
        entry = best_linear(trained) or min(trained, key=_unstable_last)
        return min(
            self._all_folds(entry), key=lambda pick: (not pick.result.stable, pick.result.error)
        )

    def picks(self) -> list[Pick]:
        """The runs to train on all rows."""
        return self.best if self._beats_linear(self.best) else [self._fallback()]

    def table_trials(self, round_number: int) -> list[Trial]:
        """A few rows of which none can be told from the others, such as a truth table, are
        learned by heart."""
        explorer, samples = self.explorer, self.explorer.samples
        if explorer.plan.dynamic or len(samples.targets) > _MOST_TABLE_ROWS:
            return []
        chance = (
            np.log(samples.targets.shape[1])
            if samples.is_classification
            else np.nanvar(samples.targets)
        )
        if not chance or min(entry.error for entry in self.entries) < chance:
            return []
        design = (Mlp(hidden=[max(len(samples.targets) // 2, 4)]), Tuning(caution=1e-3))
        trials = [explorer.new_trial(design, len(self.entries) + n, round_number) for n in range(3)]
        return [trial.model_copy(update={"kind": "final", "folds": (None,)}) for trial in trials]

    def _member(
        self, trial: Trial, fold: int | None, result_runs: Sequence[Run]
    ) -> tuple[Member, int]:
        trainer = self._trainer(trial, fold)
        return trainer.member(result_runs[0].best), trainer.recipe.warmup

    def outcome(self, finals: Sequence[TrialResult], reason: StopReason) -> Outcome:
        explorer, samples = self.explorer, self.explorer.samples
        done = {(r.trial.entry, r.trial.origin_fold): r for r in finals if r.folds}
        if table := [result for (_, fold), result in done.items() if fold is None]:
            best = min(table, key=lambda result: result.folds[0].error)
            members, picks = [self._member(best.trial, None, best.folds[0].runs)], []
            choice = (
                f"Chose {describe(best.trial.candidate)}, fitted to every row. No candidate predicted "
                "held-out rows better than their mean, so do not trust it between the rows."
            )
            errors = None
        else:
            picks = self._final_picks(finals)
            members = []
            for pick in picks:
                final = done.get((pick.entry.trial.entry, pick.fold))
                if final and final.folds[0].stable:
                    members.append(self._member(final.trial, None, final.folds[0].runs))
                else:
                    members.append(self._member(pick.entry.trial, pick.fold, pick.result.runs))
            error, residuals = self._held_out(
                picks if len(picks) > 1 else self._all_folds(picks[0].entry)
            )
            errors = None if samples.is_classification else error_quantiles(residuals)
            choice = self._choice(picks, error)
        model = Model(
            samples.input_codings,
            samples.target_codings,
            tuple(member for member, _ in members),
            max(warmup for _, warmup in members),
            errors,
            self._combine if len(members) > 1 else "mean",
        )
        board = leaderboard(self.entries, samples, chosen={p.entry.trial.entry for p in picks})
        return Outcome(model, reason, *finish(explorer.plan, samples, model), board, choice)

    def _final_picks(self, finals: Sequence[TrialResult]) -> list[Pick]:
        """Those that were trained on all rows and stayed stable, if they still beat the linear."""
        by_number = {entry.trial.entry: entry for entry in self.entries}
        picks = [
            Pick(by_number[result.trial.entry], result.trial.origin_fold or 0)
            for result in finals
            if result.folds and result.folds[0].stable
        ]
        is_whole = bool(picks) and (
            len(picks) == len(finals) == len(self.best)
            or picks[0].entry.is_linear
            and len(finals) == 1
        )
        return picks if is_whole or self._beats_linear(picks) else self.picks()

    def _choice(self, picks: Sequence[Pick], error: float) -> str:
        explorer, samples = self.explorer, self.explorer.samples
        counts = Counter(describe(pick.entry.trial.candidate) for pick in picks)
        what = counts.most_common(1)[0][0]
        if len(picks) > 1:
            what = f"the {self._combine} of {len(picks)} networks, led by {what}"
        measure = "cross-entropy" if samples.is_classification else "RMSE of the scaled targets"
        if explorer.plan.dynamic:
            measure += (
                f" up to {explorer.horizon} steps ahead" if explorer.horizon else " in free run"
            )
        tried = [entry for entry in self.entries if entry.folds]
        text = f"Chose {what}, out of {len(tried)} candidates."
        if (shown := shown_error(error, samples)) is not None:
            text += f" Its held-out {measure} is {shown:.3g}"
            linear = best_linear(self.entries)
            if linear and [pick.entry for pick in picks] != [linear]:
                text += (
                    f", against {shown_error(linear.error, samples):.3g} for the best linear model"
                )
            text += "."
        if unstable := sum(not entry.is_stable for entry in tried):
            text += f" Runs of {unstable} candidates were left out as unstable."
        return text


def _unstable_last(entry: Entry) -> tuple[bool, float]:
    return not entry.is_stable, entry.error
