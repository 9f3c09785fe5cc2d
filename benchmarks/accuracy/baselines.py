"""What `auto` is compared with. None of it uses netfit's engine."""

import warnings
from typing import Any

import numpy as np
import polars as pl


def sklearn_errors(about: dict[str, Any], known: pl.DataFrame, test: pl.DataFrame) -> list[float]:
    """The test RMSE of a standardised MLPRegressor and of HistGradientBoostingRegressor."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    warnings.filterwarnings("ignore", module="sklearn")
    network = MLPRegressor(
        hidden_layer_sizes=[50],
        activation="tanh",
        solver="lbfgs",
        alpha=1e-2,
        max_iter=1000,
        tol=1e-7,
        random_state=0,
    )
    models = [
        TransformedTargetRegressor(
            make_pipeline(StandardScaler(), network), transformer=StandardScaler()
        ),
        HistGradientBoostingRegressor(max_iter=500, min_samples_leaf=5, random_state=0),
    ]
    (x, y), (new_x, new_y) = (
        (frame.select(about["inputs"]).to_numpy(), frame[about["targets"][0]].to_numpy())
        for frame in (known, test)
    )
    return [float(np.sqrt(np.mean((m.fit(x, y).predict(new_x) - new_y) ** 2))) for m in models]
