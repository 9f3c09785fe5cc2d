"""Gaussian noise: half the weighted squared error."""

import math

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.lanes import peek
from netfit_engine.likelihoods.likelihood import Likelihood, WeightedRows


class Gaussian(Likelihood):
    name = "squared"
    task = "regression"
    has_fixed_factor = True

    @staticmethod
    def row_loss(rows: WeightedRows, row: int, outputs: Floats, first: int, miss: Floats) -> float:
        weight, loss = rows.weights[row], 0.0
        for output in range(len(miss)):
            target = rows.targets[row, output]
            counts = weight > 0.0 and not math.isnan(target)
            miss[output] = peek(outputs, first + output) - target if counts else 0.0
            loss += 0.5 * miss[output] * miss[output]
        return float(weight * loss)

    @staticmethod
    def factor_row(
        rows: WeightedRows, row: int, output: int, miss: Floats, factor: Floats
    ) -> float:
        root_weight = math.sqrt(rows.weights[row])
        for other in range(len(miss)):
            factor[other] = root_weight if other == output else 0.0
        return float(root_weight * miss[output])

    def count(self, scored: Floats) -> float:
        return float(scored.sum())

    def error(self, loss: float) -> float:
        return 2.0 * loss

    def errors(self, predicted: Floats, targets: Floats) -> Floats:
        return (predicted - targets) ** 2

    def dispersion(self, loss: float, degrees_of_freedom: float) -> float:
        return max(2.0 * loss, 1e-30) / degrees_of_freedom
