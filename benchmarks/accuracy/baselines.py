"""What `auto` is compared with. None of it uses netfit's engine."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from netfit_engine.base.arrays import Floats

Record = tuple[Floats, Floats]
_ORDERS = (1, 2, 3, 4, 6, 8, 10, 15, 20)


def _regressors(u: Floats, y: Floats, step: int, order: int) -> Floats:
    return np.concatenate([u[step - order : step + 1].ravel(), y[step - order : step].ravel(), [1]])


def _fit_arx(records: list[Record], order: int) -> Floats:
    rows = [_regressors(u, y, t, order) for u, y in records for t in range(order, len(y))]
    return np.linalg.lstsq(np.array(rows), np.vstack([y[order:] for _, y in records]))[0]


@np.errstate(all="ignore")
def _free_run_rmse(coefficients: Floats, order: int, record: Record, warmup: int) -> Floats:
    u, measured = record
    y = measured.copy()
    for step in range(warmup, len(y)):
        y[step] = _regressors(u, y, step, order) @ coefficients
    return np.nan_to_num(np.sqrt(np.mean((y - measured)[warmup:] ** 2, axis=0)), nan=np.inf)


def arx_errors(
    about: dict[str, Any], read: Callable[[str], pl.DataFrame]
) -> dict[tuple[str, str], float]:
    """Least squares, with the order that runs free best on the last quarter of the data."""

    def record(file: str) -> Record:
        u, y = (read(file).select(about[key]).to_numpy() for key in ("inputs", "targets"))
        return u.astype(float), y.astype(float)

    records, warmup = [record(file) for file in about["train"]], about["warmup"]
    early = [(u[: -len(u) // 4], y[: -len(y) // 4]) for u, y in records]
    late = [(u[-len(u) // 4 :], y[-len(y) // 4 :]) for u, y in records]

    def held_out_error(order: int) -> float:
        coefficients = _fit_arx(early, order)
        errors = [_free_run_rmse(coefficients, order, r, warmup) / r[1].std(axis=0) for r in late]
        return float(np.mean(errors))

    order = min((order for order in _ORDERS if order <= warmup), key=held_out_error)
    coefficients = _fit_arx(records, order)
    return {
        (file, target): error
        for file in about["test"]
        for target, error in zip(
            about["targets"], _free_run_rmse(coefficients, order, record(file), warmup), strict=True
        )
    }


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
