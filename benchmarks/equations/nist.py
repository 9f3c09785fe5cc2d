"""NIST's nonlinear regressions, from both starts. Each equation is read from its own file."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.equations.fitting import fit


def read(path: Path) -> tuple[str, dict[str, np.ndarray], np.ndarray]:
    """The expression, the columns, and rows of both starts, the value and its standard error."""
    text = path.read_text()
    left, right = re.search(r"^\s*(y|log\[y\])\s*=(.*?)\+\s*e\s*$", text, re.M | re.S).groups()
    expression = " ".join(right.translate(str.maketrans("[]", "()")).split())
    names, *lines = text.rpartition("Data:")[2].strip().splitlines()
    columns = dict(zip(names.split(), np.loadtxt(lines).T, strict=True))
    if left != "y":
        columns["y"] = np.log(columns["y"])
    certified = np.loadtxt(re.findall(r"^\s*b\d+ =(.*)$", text, re.M))
    return expression.replace("arctan", "atan"), columns, certified


def digits(found: list[float | None], certified: np.ndarray) -> float:
    misses = np.abs(np.array(found, float) / certified - 1)
    return float(-np.log10(max(np.nan_to_num(misses, nan=1.0).max(), 1e-11)))


def results(folder: Path) -> Iterator[tuple[str, int, float, float]]:
    """For each problem and start, the right digits of the worst value and of the worst error."""
    for path in sorted((folder / "nist").glob("*.dat")):
        expression, columns, certified = read(path)
        for start in (0, 1):
            parameters = {f"b{n}": guess for n, guess in enumerate(certified[:, start], 1)}
            network = {"parameters": parameters, "outputs": {"y": expression}}
            model = fit(columns, network, loss="squared", noise="white")
            value, stderr = (
                [p[key] for p in model.parameters.values()] for key in ("value", "stderr")
            )
            yield (
                path.stem,
                start + 1,
                digits(value, certified[:, 2]),
                digits(stderr, certified[:, 3]),
            )
