"""How `auto` explores: the linear candidates, a round of varied ones, then rounds that train the
promising ones further and try changes to the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, log

import numpy as np

from netfit_engine.network.builders import build_graph
from netfit_engine.network.graph import Graph
from netfit_engine.planning.plan import Plan
from netfit_engine.samples import Samples
from netfit_engine.search.cost import LBFGS_ITERATIONS, MOST_LM_WEIGHTS, iteration_seconds
from netfit_engine.search.dead_time import dead_times
from netfit_engine.search.entries import Entry
from netfit_engine.search.layout import Layout
from netfit_engine.search.selection import standing
from netfit_engine.search.space import Design, DynamicSpace, StaticSpace
from netfit_engine.search.trials import Candidate, Trial
from netfit_engine.spec import Auto, Mlp, Structure, Training
from netfit_engine.training.held_out import HeldOut
from netfit_engine.training.serial import rows_are_serial
from netfit_engine.training.trainer import Tuning

RUNGS = (40, 80, 160, 320, 640)
"""The iterations after which an entry must earn more."""
NOMINAL_CORES = 2
_NEW_ENTRIES = 8
_PROMOTIONS = 4
_FIRST_ROUND_SHARE = 0.2
_ENTRY_SHARE = 0.06
"""Of the budget in core-seconds."""
_LEAST_ROWS = 2000
_MOST_ROWS = 50_000
_MOST_FOLDED_ROWS = 3000
_MOST_STRETCHED_ROWS = 1000
_MOST_TABLE_ROWS = 32
_PROMISING = log(4.0)
"""An entry within this of the best standing may still overtake it."""


@dataclass(frozen=True)
class Explorer:
    plan: Plan
    samples: Samples
    known_layout: Layout | None

    @property
    def seconds(self) -> float:
        return self.plan.request.training.max_seconds or 60.0

    @cached_property
    def horizon(self) -> int | None:
        """A series with no input cannot be expected to keep its phase through a long free run."""
        asked = self.plan.request.training.horizon
        if asked or self.samples.inputs.shape[1]:
            return asked
        return int(np.clip(len(self.samples.targets) // 20, 2, 20))

    def graph(self, network: Structure | Auto) -> Graph:
        assert not isinstance(network, Auto)
        return build_graph(network, self.samples.inputs.shape[1], self.samples.targets.shape[1])

    @cached_property
    def _dead_times(self) -> tuple[int, ...]:
        if self.known_layout:
            return self.known_layout.dead_times
        return dead_times(self.samples) if self.plan.dynamic else ()

    @cached_property
    def _space(self) -> StaticSpace | DynamicSpace:
        if self.plan.dynamic:
            return DynamicSpace.of(self.samples, self._dead_times, self.horizon)
        return StaticSpace(len(self.samples.targets))

    @property
    def _stretch(self) -> int:
        """A winding class boundary shows no gain for many iterations, which small data affords."""
        is_small = len(self.samples.targets) <= _MOST_STRETCHED_ROWS
        return 4 if self.samples.is_classification and is_small else 1

    def _first_cost(self, design: Design, rows: int) -> float:
        return self._stretch * RUNGS[0] * iteration_seconds(self.graph(design[0]), rows)

    @cached_property
    def layout(self) -> Layout:
        """Small data gets several folds. Large data is thinned until the first round is quick."""
        if self.known_layout:
            return self.known_layout
        training, count, space = self.plan.request.training, len(self.samples.targets), self._space
        allowed = _FIRST_ROUND_SHARE * NOMINAL_CORES * self.seconds

        def cost(rows: int) -> float:
            return sum(self._first_cost(design, rows) for design in space.nonlinear())

        rows = min(count, _MOST_ROWS)
        while rows > _LEAST_ROWS and cost(rows) > allowed:
            rows = max(int(0.8 * rows), _LEAST_ROWS)
        rows = count if rows > 0.75 * count else rows
        contiguous = self.plan.dynamic or rows_are_serial(self.samples)
        folds = min(4 if contiguous else 5, count)
        if training.validation or count > _MOST_FOLDED_ROWS or folds * cost(rows) > 3 * allowed:
            folds = 1
        return Layout(
            rows=rows,
            share=(training.validation or (1 / folds if folds > 1 else 0.2)) * (count > 1),
            folds=folds,
            seed=training.seed,
            dynamic=self.plan.dynamic,
            contiguous=contiguous,
            history=space.history if isinstance(space, DynamicSpace) else 0,
            dead_times=self._dead_times,
        )

    def training(self, network: Structure | Auto, iterations: int, entry: int) -> Training:
        """`iterations` are LM's. A `max_iterations` of the user's own bounds every run."""
        asked = self.plan.request.training
        is_large = self.graph(network).weight_count > MOST_LM_WEIGHTS
        iterations *= self._stretch * (LBFGS_ITERATIONS if is_large else 1)
        if asked.max_iterations != Training().max_iterations:
            iterations = min(iterations, asked.max_iterations)
        update = {
            "algorithm": "lbfgs" if is_large else "lm",
            "max_iterations": iterations,
            "restarts": 1,
            "horizon": self.horizon,
            "seed": int(np.random.default_rng([asked.seed, entry]).integers(2**63)),
        }
        return asked.model_copy(update=update)

    def new_trial(self, design: Design, entry: int, round_number: int) -> Trial:
        network, tuning = design
        training = self.training(network, RUNGS[0], entry)
        return Trial(
            entry=entry,
            round=round_number,
            layout=self.layout,
            candidate=Candidate(network=network, training=training, tuning=tuning),
            folds=tuple(range(self.layout.folds)),
        )

    def _is_affordable(self, design: Design, times: float = 1.0) -> bool:
        cost = self.layout.folds * self._first_cost(design, self.layout.rows)
        return cost <= times * _ENTRY_SHARE * NOMINAL_CORES * self.seconds

    def trials(self, entries: Sequence[Entry], round_number: int) -> list[Trial]:
        """The linear round is over in a moment, and gives users a first result to look at."""
        if round_number > 1:
            return self._further_trials(entries, round_number)
        designs = self._space.linear()
        if round_number == 1:  # cheapest first, so that a short budget still gives models
            by_cost = sorted(self._space.nonlinear(), key=lambda d: self._first_cost(d, 1000))
            designs = [d for d in by_cost if d == by_cost[0] or self._is_affordable(d, 3.0)]
            designs[2:] = designs[:1:-1]  # the rest dearest first, so that workers end together
        return [self.new_trial(d, len(entries) + n, round_number) for n, d in enumerate(designs)]

    def _further_trials(self, entries: Sequence[Entry], round_number: int) -> list[Trial]:
        """Promotions first; then the dearest first, so that the workers finish together."""
        ranking = sorted((entry for entry in entries if standing(entry) < inf), key=standing)
        ranking = ranking or list(entries)
        trials = self._promotions(ranking, round_number)
        rng = np.random.default_rng([self.layout.seed, round_number])
        designs: list[Design] = []
        for _ in range(10 * _NEW_ENTRIES):
            parent = ranking[min(rng.geometric(0.35), len(ranking)) - 1].trial.candidate
            assert not isinstance(parent.network, Auto)
            design = self._space.changed((parent.network, parent.tuning), rng)
            if (
                len(designs) < _NEW_ENTRIES
                and design not in designs
                and self._is_affordable(design)
            ):
                designs.append(design)
        trials += [self.new_trial(d, len(entries) + n, round_number) for n, d in enumerate(designs)]
        return sorted(trials, key=lambda trial: (not trial.runs, -self._cost(trial)))

    def _cost(self, trial: Trial) -> float:
        done = max((run.iteration for run in trial.runs), default=0)
        each = iteration_seconds(self.graph(trial.candidate.network), self.layout.rows)
        return (trial.candidate.training.max_iterations - done) * each

    def _promotions(self, ranking: Sequence[Entry], round_number: int) -> list[Trial]:
        """The best entries that are still learning go on to the next rung."""
        trials: list[Trial] = []
        for entry in ranking[: 2 * _PROMOTIONS]:
            rung, candidate = len(entry.trained), entry.trial.candidate
            if not 0 < rung < len(RUNGS) or len(entry.results) > rung:
                continue
            runs = tuple(fold.runs[0] for fold in entry.results[-1].folds)
            if rung > 1 and standing(entry) > standing(Entry(entry.results[:-1])) - 0.02:
                continue
            training = self.training(candidate.network, RUNGS[rung], entry.trial.entry)
            goes_on = any(run.stop_reason == "max_iterations" for run in runs)
            if (
                goes_on
                and training.max_iterations > entry.iterations
                and (standing(entry) <= standing(ranking[0]) + _PROMISING)
            ):
                candidate = candidate.model_copy(update={"training": training})
                update = {"round": round_number, "candidate": candidate, "runs": runs}
                trials.append(entry.trial.model_copy(update=update))
        return trials[:_PROMOTIONS]

    def table_trials(self, entries: Sequence[Entry], round_number: int) -> list[Trial]:
        """A few rows of which none can be told from the others, such as a truth table, are
        learned by heart. Other data gets no such trials."""
        targets = self.samples.targets
        if self.plan.dynamic or len(targets) > _MOST_TABLE_ROWS:
            return []
        mean = np.nanmean(targets, axis=0) + np.zeros_like(targets)
        guess = np.log(mean + 1e-12) if self.samples.is_classification else mean
        chance = HeldOut.of(self.samples, np.arange(len(targets))).squared_error([guess])
        if not chance or min(entry.error for entry in entries) < chance:
            return []
        design = (Mlp(hidden=[max(len(targets) // 2, 4)]), Tuning(caution=1e-3))
        trials = [self.new_trial(design, len(entries) + n, round_number) for n in range(3)]
        return [trial.model_copy(update={"kind": "final", "folds": (None,)}) for trial in trials]
