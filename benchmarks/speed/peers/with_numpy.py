"""pyrenn, a NumPy loop over samples, and the machine's matrix-product rate."""

import time
from functools import partial

import numpy as np
import pyrenn

from benchmarks.speed.cases import Shape, mean_seconds

PYRENN_ITERATIONS = 3


def pyrenn_lm(shape: Shape) -> tuple[str, float]:
    """The difference between a longer and a shorter run, which leaves out the set-up."""
    inputs, targets = shape.data()
    delays = list(range(shape.order + 1))

    def seconds(iterations: int) -> float:
        np.random.seed(0)
        layers = [shape.inputs, shape.hidden, shape.outputs]
        network = pyrenn.CreateNN(layers, dIn=delays[:-1], dOut=delays[1:])
        start = time.perf_counter()
        pyrenn.train_LM(inputs.T, targets.T, network, k_max=iterations, E_stop=0.0)
        return time.perf_counter() - start

    return "pyrenn", (seconds(1 + PYRENN_ITERATIONS) - seconds(1)) / PYRENN_ITERATIONS


def epoch(
    shape: Shape, seconds: float, rate: float = 0.01, momentum: float = 0.002
) -> tuple[str, float]:
    inputs, targets = shape.data()
    inputs = np.column_stack([inputs, np.ones(shape.rows)])
    random = np.random.default_rng(0)
    first = random.uniform(-0.2, 0.2, (shape.inputs + 1, shape.hidden))
    second = random.uniform(-0.2, 0.2, (shape.hidden, shape.outputs))

    def run() -> float:
        nonlocal first, second
        total, before_first, before_second = 0.0, np.zeros_like(first), np.zeros_like(second)
        for row in random.permutation(shape.rows).tolist():
            sample = inputs[row]
            hidden = np.tanh(sample.dot(first))
            error = targets[row] - hidden.dot(second)
            change_first = sample[:, None] * (second.dot(error) * (1.0 - hidden * hidden))
            change_second = hidden[:, None] * error
            first += rate * change_first + momentum * before_first
            second += rate * change_second + momentum * before_second
            before_first, before_second = change_first, change_second
            total += error.dot(error)
        return total

    return "NumPy loop", mean_seconds(run, seconds)


def product_rates(seconds: float, size: int = 2048) -> list[float]:
    """Operations a second on all cores, in float64 and in float32."""
    matrices = [np.ones((size, size), dtype) for dtype in (np.float64, np.float32)]
    return [2 * size**3 / mean_seconds(partial(np.matmul, m, m.copy()), seconds) for m in matrices]
