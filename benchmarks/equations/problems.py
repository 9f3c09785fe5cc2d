"""Differential equations on public data, for netfit and for its peers.

It needs only NumPy and pandas, so that a peer's own environment can import it.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

EMPS_GAIN = 35.15065188
"""Newtons for each volt."""


class Problem(NamedTuple):
    file: str
    guesses: dict[str, float]
    states: dict[str, dict]
    outputs: dict[str, str]
    """Each target is a state."""
    rates: Callable
    """The same equations for the peers: of a library's namespace, states, an input, parameters."""
    time: str
    input: str | None = None
    sequence: str | None = None
    step: float | None = None
    """For a file that has no times."""
    substeps: int = 1
    """Of Runge-Kutta 4 between two rows, which give the optimum to four digits."""
    rows: int | None = None
    """The first so many are used."""

    def frame(self, folder: Path) -> pd.DataFrame:
        frame = pd.read_csv(folder / self.file, nrows=self.rows)
        return frame.assign(**{self.time: frame.index * self.step}) if self.step else frame

    def network(self, factors=1.0) -> dict:
        guesses = np.array(list(self.guesses.values())) * factors
        parameters = dict(zip(self.guesses, guesses.tolist(), strict=True))
        return {"parameters": parameters, "states": self.states, "outputs": self.outputs}

    def options(self) -> dict:
        return {"time_column": self.time, "sequence_column": self.sequence}


PROBLEMS = {
    "lynx_hare": Problem(
        "lynx_hare/all.csv",
        {"birth": 0.5, "eaten": 0.025, "death": 0.8, "fed": 0.025},
        {
            "hare": {"rate": "birth * hare - eaten * hare * lynx", "start": 30},
            "lynx": {"rate": "fed * hare * lynx - death * lynx", "start": 4},
        },
        {"Hare": "hare", "Lynx": "lynx"},
        lambda _, x, u, p: (p[0] * x[0] - p[1] * x[0] * x[1], p[3] * x[0] * x[1] - p[2] * x[1]),
        "Year",
        substeps=8,
    ),
    "theophylline": Problem(
        "theophylline/all.csv",
        {"ka": 1.0, "ke": 0.1, "V": 0.5},
        {
            "gut": {"rate": "-ka * gut", "initial": "Dose"},
            "blood": {"rate": "ka * gut / V - ke * blood", "initial": 0},
        },
        {"conc": "blood"},
        lambda _, x, u, p: (-p[0] * x[0], p[0] * x[0] / p[2] - p[1] * x[1]),
        "Time",
        "Dose",
        "Subject",
        substeps=16,
    ),
    "emps": Problem(
        "emps/train.csv",
        {"mass": 50.0, "viscous": 100.0, "dry": 10.0, "offset": 0.0},
        {
            "q": {"rate": "v", "start": 0},
            "v": {
                "rate": f"({EMPS_GAIN} * u - viscous * v - dry * sign(v) - offset) / mass",
                "start": 0,
            },
        },
        {"y": "q"},
        lambda library, x, u, p: (
            x[1],
            (EMPS_GAIN * u - p[1] * x[1] - p[2] * library.sign(x[1]) - p[3]) / p[0],
        ),
        "t",
        "u",
        step=1e-3,
    ),
    "silverbox": Problem(
        "silverbox/train.csv",
        {"gain": 0.1, "damping": 0.1, "spring": 0.15, "cubic": 0.3},
        {
            "q": {"rate": "v", "start": 0},
            "v": {"rate": "gain * u - damping * v - spring * q - cubic * q ** 3", "start": 0},
        },
        {"y": "q"},
        lambda _, x, u, p: (x[1], p[0] * u - p[1] * x[1] - p[2] * x[0] - p[3] * x[0] ** 3),
        "milliseconds",
        "u",
        step=1.6384,
        substeps=4,
        rows=20_000,
    ),
}
