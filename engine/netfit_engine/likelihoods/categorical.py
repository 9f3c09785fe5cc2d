"""Classes: the cross-entropy of the outputs' softmax.

With probabilities p, F = diag(√p)(I − 1pᵀ) and r = (p − y)/√p.
"""

import math

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.lanes import peek
from netfit_engine.likelihoods.likelihood import Likelihood, WeightedRows

_LEAST_PROBABILITY = 1e-30


class Categorical(Likelihood):
    name = "cross_entropy"
    task = "classification"

    @staticmethod
    def row_loss(rows: WeightedRows, row: int, outputs: Floats, first: int, miss: Floats) -> float:
        weight, loss = rows.weights[row], 0.0
        largest, scale = -math.inf, 0.0
        for output in range(len(miss)):
            largest = max(largest, peek(outputs, first + output))
        for output in range(len(miss)):
            miss[output] = math.exp(peek(outputs, first + output) - largest)
            scale += miss[output]
        counts = weight > 0.0 and not math.isnan(rows.targets[row, 0])
        for output in range(len(miss)):
            target = rows.targets[row, output]
            miss[output] = miss[output] / scale - target if counts else 0.0
            if counts and target:
                loss += math.log(scale) + largest - peek(outputs, first + output)
        return float(weight * loss)

    @staticmethod
    def factor_row(
        rows: WeightedRows, row: int, output: int, miss: Floats, factor: Floats
    ) -> float:
        root_weight = math.sqrt(rows.weights[row])
        root = math.sqrt(max(miss[output] + rows.targets[row, output], _LEAST_PROBABILITY))
        for other in range(len(miss)):
            probability = miss[other] + rows.targets[row, other]
            factor[other] = root_weight * root * ((other == output) - probability)
        return float(root_weight * miss[output] / root)

    def count(self, scored: Floats) -> float:
        return float(scored[0])

    def error(self, loss: float) -> float:
        return loss

    def errors(self, predicted: Floats, targets: Floats) -> Floats:
        surprise: Floats = -targets * np.log(np.clip(predicted, 1e-12, 1.0))
        return surprise * int(targets.shape[1])

    def dispersion(self, loss: float, degrees_of_freedom: float) -> float:
        return 1.0
