"""What `auto`'s forecasts are compared with. None of it uses netfit.

Each gives (origins, horizon) forecasts, from the values before each origin.
"""

from collections.abc import Sequence

import numpy as np


def last_season(y: np.ndarray, origins: Sequence[int], horizon: int, period: int) -> np.ndarray:
    return np.array([np.resize(y[origin - period : origin], horizon) for origin in origins])


def mstl(y: np.ndarray, origins: Sequence[int], horizon: int, periods: list[int]) -> np.ndarray:
    """statsforecast's MSTL with its defaults, fitted anew at each origin."""
    from statsforecast.models import MSTL

    model = MSTL(season_length=periods)
    return np.array([model.forecast(y[:origin], horizon)["mean"] for origin in origins])
