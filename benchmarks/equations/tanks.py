"""Cascaded tanks: the equations are chosen on the training file, and only they meet the test file.

Each candidate is fitted three times, with a third of the rows given no weight, and is scored by its
free run through those.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.equations.fitting import fit

WARMUP = 50


def tanks(upper: str = "0", lower: str = "0", hidden: int | None = None) -> dict:
    """Torricelli's outflows, with a share of the upper tank's overflow reaching the lower one."""
    names = ("pump", "leaves", "arrives", "drains", "share")
    network = {
        "parameters": {name: {"start": 0.2, "min": 0} for name in names},
        "define": {"surplus": f"pump * u - leaves * sqrt(upper) + {upper}"},
        "states": {
            "upper": {"rate": "surplus", "start": 5, "min": 0, "max": 10},
            "lower": {
                "rate": "arrives * sqrt(upper) - drains * sqrt(lower)"
                f" + share * (upper >= 10) * max(surplus, 0) + {lower}",
                "min": 0,
                "max": 10,
            },
        },
        "outputs": {"y": "lower"},
    }
    return network | ({"hidden": [hidden]} if hidden else {})


CANDIDATES = {
    "physics alone": tanks(),
    "net(u); net(lower)": tanks("net(u)", "net(lower)", 4),
    "net(upper, lower)": tanks("0", "net(upper, lower)", 4),
    "net(upper, u); net(upper, lower); 3 nodes": tanks("net(upper, u)", "net(upper, lower)", 3),
    "net(upper, u); net(upper, lower); 8 nodes": tanks("net(upper, u)", "net(upper, lower)", 8),
}


def validated(network: dict, train: pd.DataFrame) -> float:
    misses = []
    for rows in np.array_split(np.arange(WARMUP, len(train)), 3):
        weighted = train.assign(weight=1.0 - np.isin(train.index, rows))
        model = fit(weighted, network, weight_column="weight", restarts=2)
        later = model.predict(train[WARMUP:], history=train[:WARMUP])
        misses.append((later["y"] - train["y"])[rows])
    return float(np.sqrt(np.mean(np.concatenate(misses) ** 2)))


def results(folder: Path, seeds: int) -> Iterator[list[object]]:
    train, test = (pd.read_csv(folder / f"cascaded_tanks/{name}.csv") for name in ("train", "test"))
    errors = {name: validated(network, train) for name, network in CANDIDATES.items()}
    for name, error in errors.items():
        tested = []
        for seed in range(seeds if error == min(errors.values()) else 0):
            model = fit(train, CANDIDATES[name], seed=seed)
            tested.append(model.evaluate(test, warmup=WARMUP)["targets"]["y"]["rmse"])
        yield [name, f"{error:.3f}", ", ".join(f"{rmse:.3f}" for rmse in tested)]
