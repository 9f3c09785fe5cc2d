"""The shapes and data that netfit and its peers both train on. Nothing here imports netfit."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

Floats = NDArray[np.float64]
Columns = dict[str, Floats]


@dataclass(frozen=True)
class Shape:
    """One tanh layer and a linear output. Of order n, it reads n rows of inputs and outputs."""

    rows: int
    inputs: int
    hidden: int
    outputs: int = 1
    order: int = 0

    @property
    def regressors(self) -> int:
        return self.order * (self.inputs + self.outputs) or self.inputs

    @property
    def weights(self) -> int:
        return (self.regressors + 1) * self.hidden + (self.hidden + 1) * self.outputs

    def __str__(self) -> str:
        layers = f"{self.inputs}-{self.hidden}-{self.outputs}"
        order = f", order {self.order}" if self.order else ""
        return f"{self.rows:,} × {layers}{order} ({self.weights:,} weights)"

    def data(self) -> tuple[Floats, Floats]:
        """Standardised inputs and targets of a noisy system that the network cannot fit exactly."""
        random = np.random.default_rng(0)
        inputs = random.normal(size=(self.rows, self.inputs))
        drive = lfilter([0.6], [1.0, -0.8], inputs, axis=0) if self.order else inputs
        targets = np.zeros((self.rows, self.outputs))
        for _ in range(12):
            direction = random.normal(size=self.inputs) * 1.5 / np.sqrt(self.inputs)
            targets += np.outer(np.sin(drive @ direction), random.normal(size=self.outputs))
        if self.order:
            targets = lfilter([1.0], [1.0, -1.0, 0.4], targets, axis=0)
        targets += 0.05 * targets.std(0) * random.normal(size=targets.shape)
        return inputs, (targets - targets.mean(0)) / targets.std(0)


def as_columns(inputs: Floats, targets: Floats) -> Columns:
    named = {f"u{number}": column for number, column in enumerate(inputs.T)}
    return named | {f"y{number}": column for number, column in enumerate(targets.T)}


def random_shapes(seed: int, count: int, *, dynamic: bool) -> list[Shape]:
    random = np.random.default_rng([seed, dynamic])

    def draw(low: int, high: int) -> int:
        return round(float(np.exp(random.uniform(np.log(low), np.log(high)))))

    return [
        Shape(draw(500, 20_000), draw(1, 3), draw(4, 16), draw(1, 2), draw(1, 4))
        if dynamic
        else Shape(draw(1_000, 50_000), draw(2, 24), draw(5, 40), draw(1, 4))
        for _ in range(count)
    ]


def public_set(folder: str, name: str) -> tuple[Floats, Floats]:
    """The training and test rows, with the target last: Silverbox, or a table's first split."""
    root = Path(folder) / name
    if name == "silverbox":
        return _read(root / "train.csv"), _read(root / "test_multisine.csv")
    rows, test = _read(root / "all.csv"), json.loads((root / "splits.json").read_text())[0]["test"]
    return np.delete(rows, test, axis=0), rows[test]


def _read(path: Path) -> Floats:
    return np.loadtxt(path, delimiter=",", skiprows=1)


def mean_seconds(work: Callable[[], object], seconds: float, most: int = 10_000) -> float:
    """The mean time of calls that fill `seconds`, after one call that is not counted."""
    work()
    start, calls = time.perf_counter(), 0
    while not calls or (calls < most and time.perf_counter() - start < seconds):
        work()
        calls += 1
    return (time.perf_counter() - start) / calls
