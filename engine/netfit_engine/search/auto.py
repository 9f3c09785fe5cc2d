"""`auto`: explore on held-out rows, train the best runs on all rows, and combine them."""

from collections.abc import Sequence

from netfit_engine.data.samples import Samples
from netfit_engine.fitting.assessment import reserve_for
from netfit_engine.fitting.outcome import Outcome
from netfit_engine.fitting.serial import rows_are_serial
from netfit_engine.planning.method import AUTO_SECONDS
from netfit_engine.planning.plan import AutoSearch, Plan
from netfit_engine.search.assembly import assemble
from netfit_engine.search.budget import Budget
from netfit_engine.search.dead_time import dead_times
from netfit_engine.search.ensemble import EnsembleSelector
from netfit_engine.search.halving import has_converged, promotions, ranking_of
from netfit_engine.search.leaderboard import leaderboard, progress
from netfit_engine.search.policy import POLICY
from netfit_engine.search.proposer import Proposer, search_space, starting_candidates
from netfit_engine.search.standings import FoldRun, standings_of
from netfit_engine.search.trials import Candidate, Round, Trial, TrialResult
from netfit_engine.training.monitor import StopReason


class AutoStep:
    """What follows from the results so far."""

    def __init__(
        self,
        plan: Plan,
        samples: Samples,
        results: Sequence[TrialResult],
        pending: Sequence[Trial],
        slots: int,
    ) -> None:
        self._plan, self._results, self._slots = plan, results, max(slots, 1)
        self._pending, self._issued = pending, [*(result.trial for result in results), *pending]
        self._standings, self._rows = standings_of(results), len(samples.targets)
        self._round = self._issued[-1].round + 1 if results else 0
        asked, observations = plan.method.training, samples.observations
        if results:
            contiguous = results[0].trial.validation.contiguous
        else:
            contiguous = plan.dynamic or rows_are_serial(samples)
        self._reserve = reserve_for(plan, samples, contiguous)
        samples = self._reserve.known
        if results:
            self._dead_times = results[0].trial.dead_times
        else:
            self._dead_times = dead_times(samples.without_calendar()) if plan.dynamic else ()
        space = search_space(samples, plan.dynamic, asked, self._dead_times)
        seconds = asked.max_seconds or AUTO_SECONDS
        assert isinstance(plan.method, AutoSearch)
        memory = plan.method.max_memory_bytes
        self._budget = Budget(samples, asked.replace(horizon=space.horizon), seconds, memory)
        if results:
            self._validation = results[0].trial.validation
        else:
            first = starting_candidates(space, linear=False)
            self._validation = self._budget.validation(
                first, plan.dynamic, contiguous, space.history, max(space.seasons, default=0)
            )
        self._proposer = Proposer(space, self._budget, self._validation, self._issued)
        self._goal = asked.error_goal / asked.measured(1.0, observations)
        self._selector = EnsembleSelector(
            samples,
            self._validation,
            self._standings,
            combines=asked.ensemble,
            error_goal=self._goal,
        )

    def take(self, elapsed: float, cancelled: bool) -> Round | Outcome:
        results = self._results
        finals = [result for result in results if result.trial.kind == "final"]
        was_cut = any(result.cut_short or result.trial.hurried for result in results)
        meets_goal = any(each.is_stable and each.error <= self._goal for each in self._standings)
        if (finals or cancelled) and not self._pending:
            reason: StopReason = "error_goal" if meets_goal else "converged"
            if cancelled or was_cut:
                reason = "cancelled" if cancelled else "max_seconds"
            return assemble(self._plan, self._reserve, self._selector, finals, reason)

        deadline = self._exploring_deadline()
        is_done = bool(results) and (meets_goal or has_converged(results))
        hurried = was_cut or (bool(results) and not is_done and elapsed >= deadline)
        trials = [] if is_done or hurried or cancelled else self._exploring_trials(deadline)
        # Not waiting for the last few keeps the slots busy: the longer a search, the more of them.
        unawaited = int(POLICY.unawaited_share * len(self._issued)) if trials else 0
        if not (trials or self._pending):
            trials = self._lookup_trials() or self._final_trials(elapsed, hurried)
        in_play = [*trials, *self._pending, *(run.trial for run in self._selector.shortlist)]
        board = leaderboard(self._standings, running={trial.number for trial in in_play})
        history = progress(self._standings, self._round - 1, elapsed)
        return Round(tuple(trials), board, history, unawaited)

    def _new_trials(self, candidates: Sequence[Candidate]) -> list[Trial]:
        tried = list({trial.number: trial.candidate for trial in self._issued}.values())
        trials = []
        for candidate in candidates:
            trial = Trial(
                number=len(tried),
                round=self._round,
                candidate=candidate,
                training=self._budget.training(candidate, tried.count(candidate)),
                validation=self._validation,
                folds=tuple(range(self._validation.folds)),
                dead_times=self._dead_times,
            )
            trials.append(trial)
            tried.append(candidate)
        return trials

    def _exploring_trials(self, deadline: float) -> list[Trial]:
        ranking = ranking_of(self._standings)
        trials = self._new_trials(self._proposer.propose(ranking, self._round))
        if self._round > 1:
            busy = {trial.number for trial in self._pending}
            promoted = promotions(ranking, busy, self._budget)
            trials = [trial.replace(round=self._round) for trial in promoted] + trials
        return [trial.replace(deadline=deadline) for trial in trials]

    def _lookup_trials(self) -> list[Trial]:
        best = min(standing.error for standing in self._standings)
        trials = self._new_trials(self._proposer.for_a_lookup_table(best))
        return [trial.on_all_rows() for trial in trials]

    def _final_iterations(self, run: FoldRun) -> int:
        """A run that has seen most of the rows only needs to settle. But a class boundary may have
        to move far for the rest, and Adam learns them slowly."""
        settles = self._plan.task == "regression" and run.trial.training.algorithm != "adam"
        if settles and (self._validation.folds > 1 or self._plan.dynamic):
            return POLICY.settling_iterations
        done = self._standings[run.trial.number].iterations
        return max(POLICY.rungs[1], min(done, POLICY.rungs[2]))

    def _iteration_seconds(self, run: FoldRun) -> float:
        return self._budget.iteration_seconds(run.trial.candidate, self._rows)

    def _exploring_deadline(self) -> float:
        runs = self._selector.shortlist
        needed = sum(self._final_iterations(run) * self._iteration_seconds(run) for run in runs)
        least, most = (share * self._budget.seconds for share in POLICY.final_share)
        reserve = min(max(needed / self._slots, least), most) if runs else (least + most) / 2
        return self._last_deadline(runs) - reserve

    def _last_deadline(self, runs: Sequence[FoldRun]) -> float:
        return self._budget.last_deadline([run.trial.candidate for run in runs])

    def _affordable(self, runs: list[FoldRun], elapsed: float, hurried: bool) -> list[FoldRun]:
        """Fewer members, each trained well, beat many that have barely seen the other rows. They
        also take less time to assess."""
        cores = self._slots if hurried else POLICY.nominal_cores
        while len(runs) > max(cores, POLICY.least_of_a_median):
            left = POLICY.final_share[1] * self._budget.seconds
            if hurried:
                left = self._last_deadline(runs) - elapsed
            needed = POLICY.least_final_iterations * sum(map(self._iteration_seconds, runs))
            if needed <= cores * left:
                break
            runs = runs[:-1]
        return runs

    def _final_trials(self, elapsed: float, hurried: bool) -> list[Trial]:
        runs = self._affordable(self._selector.select(), elapsed, hurried)
        deadline = self._last_deadline(runs)
        turns = -(-len(runs) // self._slots)
        seconds = (deadline - elapsed) / turns * (1 if self._validation.folds == 1 else 3)
        trials = []
        for run in runs:
            iterations = self._final_iterations(run) * (4 if hurried and turns < 4 else 1)
            trial = run.trial.on_all_rows(
                round=self._round,
                training=self._budget.lasting(run.trial, iterations),
                weights=self._selector.trained(run)[1].weights,
                origin_fold=run.fold,
                deadline=deadline,
                seconds=seconds,
                hurried=hurried,
            )
            trials.append(trial)
        return trials
