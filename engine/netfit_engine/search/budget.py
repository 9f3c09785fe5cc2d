"""What `auto` can afford. It goes by rough times on one core and never by measured ones, so that a
seed repeats its model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from zlib import crc32

import numpy as np

from netfit_engine.data.samples import Samples
from netfit_engine.dynamics.interface import Dynamics
from netfit_engine.families.family import Family
from netfit_engine.fitting.closing import allowed_seconds, pass_seconds, scoring_seconds
from netfit_engine.optimizers.adam import epoch_seconds
from netfit_engine.optimizers.registry import AlgorithmName
from netfit_engine.planning.cost import DataSize, training_bytes
from netfit_engine.search.laps import lap_rows
from netfit_engine.search.policy import POLICY
from netfit_engine.search.trials import Candidate, Trial, Validation
from netfit_engine.training.options import FilledTraining, Training


@dataclass(frozen=True)
class Budget:
    samples: Samples
    asked: Training
    seconds: float
    memory_bytes: int | None = None

    def _dynamics(self, candidate: Candidate) -> Dynamics:
        assert isinstance(candidate.network, Family)
        return candidate.network.dynamics(*self.samples.widths)

    def _algorithm(self, candidate: Candidate) -> AlgorithmName:
        assert isinstance(candidate.network, Family)
        size, algorithm = self._dynamics(candidate).weight_count, candidate.network.algorithm
        if candidate.network.is_linear and not candidate.network.is_dynamic:
            size = min(size, self.samples.targets.size)  # LM solves the smaller system
        return "lbfgs" if algorithm == "lm" and size > POLICY.most_lm_weights else algorithm

    def fits(self, candidate: Candidate, validation: Validation) -> bool:
        """Whether its trials stay within the job's memory."""
        if candidate.tuning.untrained:
            return True
        data = DataSize(len(self.samples.targets), len(self.samples.sequences), self.asked.horizon)
        algorithm = self._algorithm(candidate)
        needed = training_bytes(
            self._dynamics(candidate), algorithm, data, validation.folds, POLICY.nominal_cores
        )
        return self.memory_bytes is None or needed <= self.memory_bytes

    def _iterations(self, candidate: Candidate, iterations: int) -> int:
        """From LM's or Adam's. A user's own `max_iterations` bounds every run."""
        iterations *= POLICY.lbfgs_iterations if self._algorithm(candidate) == "lbfgs" else 1
        if candidate.tuning.untrained:
            return 0
        most = self.asked.max_iterations
        return iterations if most is None else min(iterations, most)

    def training(self, candidate: Candidate, repeat: int) -> FilledTraining:
        """Up to the first rung. The seed does not depend on which other candidates are tried."""
        seed = self.asked.seed, crc32(candidate.model_dump_json().encode()), repeat
        return self.asked.filled(
            algorithm=self._algorithm(candidate),
            max_iterations=self._iterations(candidate, POLICY.rungs[0]),
            noise="white" if candidate.tuning.white_noise else self.asked.noise,
            seed=int(np.random.default_rng(seed).integers(2**63)),
        )

    def lasting(self, trial: Trial, iterations: int) -> FilledTraining:
        return trial.training.replace(max_iterations=self._iterations(trial.candidate, iterations))

    def iteration_seconds(self, candidate: Candidate, rows: int) -> float:
        dynamics = self._dynamics(candidate)
        weights, outputs = dynamics.weight_count, dynamics.outputs
        one_pass = pass_seconds(dynamics, rows)
        if candidate.tuning.untrained:
            return one_pass
        if self._algorithm(candidate) == "adam":
            return epoch_seconds(weights, rows)
        if weights > POLICY.most_lm_weights:
            return POLICY.lbfgs_iterations * (5 * one_pass + 2e-7 * weights)
        side = weights
        if dynamics.is_recurrent:
            carried = sum(b.size * b.lags for b in dynamics.state_blocks if b.kind != "input")
            roots = outputs if dynamics.output_lags else outputs + carried
            per_row = outputs * weights**2 / 4e10 + roots * (carried + 6) * weights / 2e10
        else:
            side = min(weights, 2 * rows * outputs)  # with few rows, LM solves the dual system
            per_row = min(outputs, 2) * weights * side / 8e10 + outputs * weights / 2e9
        return 4e-4 + weights * side**2 / 6e10 + rows * per_row + 12 * one_pass

    def first_rung_seconds(self, candidate: Candidate, rows: int) -> float:
        return POLICY.rungs[0] * self.iteration_seconds(candidate, rows)

    def affords(self, candidate: Candidate, validation: Validation, times: float = 1.0) -> bool:
        cost = validation.folds * self.first_rung_seconds(candidate, validation.rows)
        allowed = times * POLICY.candidate_share * POLICY.nominal_cores * self.seconds
        return cost <= allowed and self.fits(candidate, validation)

    def validation(
        self, first: Sequence[Candidate], dynamic: bool, contiguous: bool, history: int, season: int
    ) -> Validation:
        """A lap needs folds, since one stretch of it may show only part of the path."""
        within = partial(self._validation, first, dynamic, contiguous, history, season)
        lap = lap_rows(self.samples) if dynamic and not season else None
        validation = within(lap)
        return validation if validation.folds > 1 else within(None)

    def _validation(
        self,
        first: Sequence[Candidate],
        dynamic: bool,
        contiguous: bool,
        history: int,
        season: int,
        lap: int | None,
    ) -> Validation:
        """Small data gets several folds. Large data is thinned until the first round is quick. The
        folds leave the first cycles of a `season`, which no forecast could start in."""
        count, (least, most) = lap or len(self.samples.targets), POLICY.explored_rows
        allowed = POLICY.first_round_share * POLICY.nominal_cores * self.seconds

        def cost(rows: int) -> float:
            return sum(self.first_rung_seconds(candidate, rows) for candidate in first)

        rows = min(count, most)
        while rows > least and cost(rows) > allowed:
            rows = max(int(0.8 * rows), least)
        rows = max(rows, POLICY.explored_cycles * season)
        if rows > 0.75 * count:
            rows = count
        folds = min(POLICY.contiguous_folds if contiguous else POLICY.random_folds, count)
        is_dear = folds * cost(rows) > POLICY.first_round_allowance * allowed
        few, many = POLICY.folded_rows
        if (
            self.asked.validation
            or (count > many and not lap)
            or (is_dear and (dynamic or count > few))
        ):
            folds = 1
        folded = max(1 - 2 * season / count, POLICY.held_out_share)
        share = self.asked.validation or (folded / folds if folds > 1 else POLICY.held_out_share)
        return Validation(
            rows=rows,
            share=share if count > 1 else 0.0,
            folds=folds,
            seed=self.asked.seed,
            dynamic=dynamic,
            contiguous=contiguous,
            history=history if dynamic else 0,
            lap=lap,
        )

    def last_deadline(self, members: Sequence[Candidate]) -> float:
        """Leaves the time that scoring a model of these members takes."""
        networks = list(map(self._dynamics, members))
        scoring = min(scoring_seconds(networks, self.samples), allowed_seconds(self.seconds))
        scoring += 0.04 * sum(dynamics.is_recurrent for dynamics in networks)
        return max(0.98 * self.seconds - scoring - 0.05, 0.6 * self.seconds)
