"""A seeded family of static tables, by which `auto`'s static candidates are chosen.

Seeds 0 and 1 served in that choice, and the benchmark draws others.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

from netfit_engine.base.arrays import Floats

TEST_ROWS = 2000
Response = Callable[[np.random.Generator, Floats], Floats]
"""Draws a function of the inputs, and gives its values."""


def _standard(values: Floats) -> Floats:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _waves(rng: np.random.Generator, x: Floats, frequencies: Floats) -> Floats:
    """A draw from a Gaussian process with this spectrum."""
    phases = x @ frequencies + rng.uniform(0, 2 * np.pi, frequencies.shape[1])
    return _standard(np.cos(phases) @ rng.standard_normal(frequencies.shape[1]))


def smooth(rng: np.random.Generator, x: Floats) -> Floats:
    return _waves(rng, x, rng.normal(0, 1.3 / x.shape[1] ** 0.5, (x.shape[1], 30)))


def rough(rng: np.random.Generator, x: Floats) -> Floats:
    """Continuous but nowhere smooth, in every direction."""
    frequencies = rng.normal(0, 0.8 / x.shape[1] ** 0.5, (x.shape[1], 600))
    return _waves(rng, x, frequencies / np.abs(rng.standard_normal(600)))


def jagged(rng: np.random.Generator, x: Floats) -> Floats:
    """Smooth, plus a rough curve of each of two inputs, scaled by a third."""
    curves = [rough(rng, 4 * x[:, [column]]) for column in range(2)]
    return smooth(rng, x) + 0.4 * curves[0] + 0.3 * curves[1] * np.tanh(x[:, 2])


def stepped(rng: np.random.Generator, x: Floats) -> Floats:
    """A sum of rules, each with thresholds on up to three inputs."""
    total = 0.5 * smooth(rng, x)
    for _ in range(20):
        columns = rng.choice(x.shape[1], rng.integers(1, 4), replace=False)
        holds = (x[:, columns] > rng.normal(0, 0.7, len(columns))).all(axis=1)
        total += rng.normal(0, 0.6) * holds
    return total


def linear(rng: np.random.Generator, x: Floats) -> Floats:
    return x @ rng.standard_normal(x.shape[1])


def _correlated(rng: np.random.Generator, rows: int, columns: int, causes: int) -> Floats:
    shared = rng.standard_normal((rows, causes)) @ rng.standard_normal((causes, columns))
    return _standard(_standard(shared) + 0.5 * rng.standard_normal((rows, columns)))


def _slow(rng: np.random.Generator, shape: tuple[int, int], memory: float) -> Floats:
    pole, first = np.exp(-1 / memory), rng.standard_normal((1, shape[1]))
    shocks = rng.standard_normal(shape)
    return lfilter([np.sqrt(1 - pole**2)], [1, -pole], shocks, axis=0, zi=first)[0]


def _log(rng: np.random.Generator, kind: "Kind", rows: int) -> tuple[Floats, Floats]:
    """Sensors read a few causes. Both they and the target drift."""
    count = kind.inputs // 2
    causes = np.hstack([_slow(rng, (rows, 1), 10 ** rng.uniform(0.5, 2)) for _ in range(count)])
    sensors = _standard(np.tanh(causes @ rng.normal(0, 0.5 / count**0.5, (count, kind.inputs))))
    sensors += 10 ** rng.uniform(-2, -1, kind.inputs) * rng.standard_normal(sensors.shape)
    sensors += kind.drift * rng.random(kind.inputs) ** 2 * _slow(rng, sensors.shape, rows)
    offsets = kind.drift * _slow(rng, (rows, 1), rows) + kind.noise * _slow(rng, (rows, 1), 30)
    y = _standard(kind.response(rng, causes) + 0.5 * linear(rng, causes))
    return sensors, y + offsets[:, 0] + rng.normal(0, kind.noise, rows)


class Kind(NamedTuple):
    response: Response
    rows: int
    inputs: int
    noise: float
    """Over the response's standard deviation."""
    irrelevant: int = 0
    """Further columns."""
    batches: int = 0
    """Rows come in this many groups, which share half their inputs and an unexplained offset."""
    is_skewed: bool = False
    """The inputs are recorded on an exponential scale."""
    categories: int = 0
    """Of a text input, which shifts the response and one input's effect."""
    classes: int = 0
    drift: float = 0.0
    """The rows are a plant's log, over which sensors and target drift by about this much."""


KINDS = {
    "smooth_few": Kind(smooth, 250, 4, 0.05),
    "smooth_many": Kind(smooth, 6000, 8, 0.1),
    "noiseless": Kind(smooth, 1500, 3, 0.0),
    "noisy": Kind(smooth, 1200, 10, 0.9, is_skewed=True),
    "rough_few": Kind(rough, 1000, 5, 0.1),
    "rough_many": Kind(rough, 20_000, 7, 0.2, is_skewed=True),
    "jagged": Kind(jagged, 6000, 4, 0.15),
    "stepped_few": Kind(stepped, 800, 6, 0.15),
    "stepped_many": Kind(stepped, 10_000, 10, 0.2),
    "batches_few": Kind(smooth, 1000, 8, 0.15, batches=300, is_skewed=True),
    "batches_many": Kind(smooth, 8000, 4, 0.15, batches=500),
    "irrelevant": Kind(jagged, 2500, 4, 0.2, irrelevant=20),
    "categories": Kind(stepped, 3000, 5, 0.2, categories=25),
    "classes": Kind(stepped, 4000, 6, 0.1, classes=3),
    "wide_dense": Kind(linear, 80, 200, 0.3),
    "wide_sparse": Kind(linear, 100, 5, 0.3, irrelevant=300),
    "square": Kind(linear, 120, 100, 0.5),
    "log_steady": Kind(smooth, 3000, 6, 0.15, drift=0.1),
    "log_few": Kind(smooth, 1500, 8, 0.2, drift=0.5),
    "log_many": Kind(jagged, 8000, 10, 0.2, drift=0.5),
}


def simulated(name: str, seed: int) -> dict[str, np.ndarray]:
    """The columns of a table whose target is `y`. Its last `TEST_ROWS` rows are for testing."""
    kind, rng = KINDS[name], np.random.default_rng([seed, *name.encode()])
    rows = kind.rows + TEST_ROWS
    if kind.drift:
        return _columns(*_log(rng, kind, rows), {})
    x, offsets = _correlated(rng, rows, kind.inputs, min(kind.inputs // 2 + 1, 12)), np.zeros(rows)
    if kind.batches:
        shared = x[:, : kind.inputs // 2]
        batch = cdist(shared, shared[: kind.batches]).argmin(axis=1)
        shared[:], offsets = shared[batch], rng.normal(0, 0.3, kind.batches)[batch]
    y, labels = _standard(kind.response(rng, x)) + offsets, {}
    if kind.categories:
        category = rng.choice(kind.categories, rows, p=rng.dirichlet([5] * kind.categories))
        shift, slope = rng.normal(0, 0.4, (2, kind.categories))[:, category]
        y, labels = y + shift + slope * x[:, 0], {"kind": np.char.add("k", category.astype(str))}
    y = y + rng.normal(0, kind.noise, rows)
    if kind.classes:
        edges = np.quantile(y, np.linspace(0, 1, kind.classes + 1)[1:-1])
        y = np.char.add("c", np.digitize(y, edges).astype(str))
    x = np.column_stack([x, rng.standard_normal((rows, kind.irrelevant))])
    return _columns(np.exp(0.6 * x) if kind.is_skewed else x, y, labels)


def _columns(x: Floats, y: np.ndarray, labels: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {**{f"x{number}": column for number, column in enumerate(x.T)}, **labels, "y": y}


def frames(name: str, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows to train on, and those to test on."""
    frame = pl.DataFrame(simulated(name, seed))
    return frame[:-TEST_ROWS], frame[-TEST_ROWS:]
