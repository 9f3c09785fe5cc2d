"""What each rule of `auto` gains on the simulated systems: it is switched off, one at a time.

    python -m benchmarks.accuracy.rules [RULE …] [--systems NAME …] [--seconds 8]

A figure is the geometric mean, over the systems, of the test error without the rule over that with
it. Searches run in this process, on a clock that counts CPU time as two slots. A trial that two of
them share is trained once, which makes the comparison cheap, and free of the luck of seeds.
"""

import argparse
import heapq
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from math import inf
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy.arx import relative_rmse
from benchmarks.accuracy.systems import FAMILY, System
from benchmarks.harness import print_table
from netfit_engine.equations.loading import compile_kernels
from netfit_engine.model.query import History
from netfit_engine.search import assembly, auto, budget, proposer
from netfit_engine.search.policy import POLICY
from netfit_engine.search.running import run_trial
from netfit_engine.search.search import advance
from netfit_engine.search.standings import Standing
from netfit_engine.search.trials import FoldResult, Round, Trial, TrialResult
from tests.support.plans import planned_samples
from tests.support.tables import table
from tests.support.training import Host, predicted

Switch = Callable[[], AbstractContextManager[object]]


def policy(**numbers: object) -> Switch:
    return lambda: patch.dict(vars(POLICY), numbers)


def space(**facts: object) -> Switch:
    found = proposer.search_space
    return lambda: patch.object(auto, "search_space", lambda *a: replace(found(*a), **facts))


def without_candidates(words: str) -> Switch:
    found = proposer.starting_candidates

    def fewer(*arguments: object, **keywords: object) -> list[object]:
        first, *others = found(*arguments, **keywords)
        return [first, *(each for each in others if words not in each.describe())]

    return lambda: patch.object(proposer, "starting_candidates", fewer)


def standing(**measures: Callable[[Standing], object]) -> Switch:
    properties = {name: property(measure) for name, measure in measures.items()}
    return lambda: patch.multiple(Standing, **properties)


def _score_of_all_folds(candidate: Standing) -> float:
    errors = [fold.error if fold.stable else inf for fold in candidate.folds]
    return np.log(np.add(errors or inf, 1e-24)).mean()


def _last_folds(candidate: Standing) -> tuple[FoldResult, ...]:
    return candidate.trained[-1].folds if candidate.trained else ()


RULES: dict[str, Switch] = {
    "margin": policy(least_gain=-inf),
    "close": policy(close=inf),
    "variety": policy(price_of_a_copy=1.0),
    "laps": lambda: patch.object(budget, "lap_rows", lambda _: None),
    "astray": policy(astray=inf),
    "least_final_iterations": policy(least_final_iterations=1e-9),
    "promotions": policy(promotions=0),
    "new_candidates": policy(new_candidates=0),
    "long_run": policy(long_run_allowance=inf),
    "dead_times": space(dead_times=()),
    "drift": space(may_drift=False),
    "integrators": space(is_slow=False),
    "long_memory": without_candidates("long memory"),
    "least_squares": without_candidates("least squares"),
    "folds": policy(folded_rows=(0, 0)),
    "gains": policy(gains=(1, 1)),
    "penalties": policy(penalty_scales=(1, 1)),
    "several_parents": policy(parent_decay=1.0),
    "many_members": policy(members_of_a_fold=1, members_of_a_median=3),
    "worst_fold": standing(score=_score_of_all_folds),
    "best_rung": standing(folds=_last_folds),
}


class CpuClock(Host):
    def __init__(self, start: float) -> None:
        super().__init__()
        self.zero = time.process_time() - start

    def elapsed(self) -> float:
        return time.process_time() - self.zero


class Searches:
    """Of one system."""

    def __init__(self, simulated: System, seconds: float) -> None:
        inputs, targets = (
            [f"{letter}{n}" for n in range(side.shape[1])]
            for letter, side in zip("uy", simulated.train[0], strict=True)
        )
        columns = (zip(inputs + targets, np.hstack(r).T, strict=True) for r in simulated.train)
        self._job = planned_samples(
            *(table(**dict(each)) for each in columns),
            targets=targets,
            network={"type": "auto", "dynamic": True},
            training={"max_seconds": seconds},
        )
        self._system = simulated
        self._trials: dict[str, tuple[TrialResult, float]] = {}
        self._errors: dict[bytes, float] = {}

    def result(self, trial: Trial, clock: CpuClock) -> TrialResult:
        same = trial.replace(number=0, round=0, deadline=None, seconds=None, hurried=False)
        key, began = same.model_dump_json(), clock.elapsed()
        result, seconds = self._trials.get(key, (None, inf))
        left = min(trial.deadline - began, trial.seconds or inf)
        if result and (abs(seconds - left) < 0.3 * left if result.cut_short else seconds < left):
            clock.zero -= seconds
            return result.replace(trial=trial.replace(runs=(), weights=None))
        result = run_trial(*self._job, None, trial, clock)
        if result.folds:
            self._trials[key] = result, clock.elapsed() - began
        return result

    def _test_error(self, assess: Callable[..., object], plan, model, *others) -> float:
        key = b"".join(member.weights.tobytes() for member in model.members)
        if key not in self._errors:
            model, warmup = assess(plan, model, *others).model, self._system.warmup
            outputs = [
                predicted(model, u[warmup:], history=History(u[:warmup], y[:warmup])).outputs
                for u, y in self._system.test
            ]
            self._errors[key] = relative_rmse(outputs, self._system.test, warmup)
        return self._errors[key]

    def error(self) -> float:
        assess = assembly.outcome_of

        def stop(*arguments: object) -> None:
            raise StopIteration(self._test_error(assess, *arguments))

        with patch.object(assembly, "outcome_of", stop):
            try:
                self._search()
            except StopIteration as end:
                return end.value

    def _search(self) -> None:
        results, ends, free, awaited = [], [], [0.0, 0.0], 0
        while True:
            now = max([free[0], *ends[:awaited]])
            pending = [result.trial for result in results[awaited:]]
            host = {"elapsed": now, "slots": len(free), "cancelled": False}
            step = advance(*self._job, None, results[:awaited], pending=pending, **host)
            assert isinstance(step, Round)
            for trial in step.trials:
                clock = CpuClock(max(free[0], now))
                results.append(self.result(trial, clock))
                ends.append(clock.elapsed())
                heapq.heapreplace(free, ends[-1])
            awaited = len(results) - step.unawaited


def ratios(names: list[str], systems: list[str], seconds: float) -> Iterator[list[float]]:
    for name in systems:
        searches, errors = Searches(FAMILY[name](), seconds), []
        for switch in (nullcontext, *map(RULES.get, names)):
            with switch():
                errors.append(searches.error())
        yield [error / errors[0] for error in errors[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="RULE", default=list(RULES))
    parser.add_argument("--systems", nargs="+", default=list(FAMILY))
    parser.add_argument("--seconds", type=float, default=8)
    options = parser.parse_args()
    compile_kernels()
    found = np.array(list(ratios(options.names, options.systems, options.seconds))).T
    rows = [
        [name, f"{np.exp(np.log(r).mean()):.3f}", np.sum(r > 1.05), np.sum(r < 1 / 1.05)]
        for name, r in zip(options.names, found, strict=True)
    ]
    print_table(["Without", "Error", "Systems 5% worse", "5% better"], rows)


if __name__ == "__main__":
    main()
