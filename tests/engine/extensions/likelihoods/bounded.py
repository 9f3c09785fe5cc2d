"""Cauchy noise, which outliers hardly move."""

import math

from netfit_engine.compiled.lanes import peek
from netfit_engine.likelihoods.gaussian import Gaussian

WIDTH = 0.01


class Cauchy(Gaussian):
    name = "cauchy"

    @staticmethod
    def row_loss(rows, row, outputs, first, miss):
        loss = 0.0
        for output in range(len(miss)):
            error = peek(outputs, first + output) - rows.targets[row, output]
            miss[output] = error / (1.0 + error * error / WIDTH)
            loss += 0.5 * WIDTH * math.log1p(error * error / WIDTH)
        return rows.weights[row] * loss
