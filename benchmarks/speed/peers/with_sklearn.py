"""scikit-learn's MLPRegressor, on standardised data."""

import time

import numpy as np
import sklearn
from sklearn.neural_network import MLPRegressor

from benchmarks.speed.cases import public_set

SETTINGS = [
    {"solver": "lbfgs", "activation": "tanh", "max_iter": 1000, "alpha": 1e-2},
    {"solver": "lbfgs", "activation": "tanh", "max_iter": 1000, "alpha": 1e-2, "tol": 1e-7},
    {"solver": "adam", "activation": "relu", "max_iter": 1000, "learning_rate_init": 1e-2},
]


def best_fit(folder: str, name: str, sizes: list[int]) -> tuple[str, float, float]:
    """The settings with the lowest test RMSE, that RMSE, and the seconds that they train for."""
    train, test = public_set(folder, name)
    mean, spread = train.mean(0), train.std(0)
    train, test = (train - mean) / spread, (test - mean) / spread
    results = []
    for settings in SETTINGS:
        for size in sizes:
            model = MLPRegressor(hidden_layer_sizes=[size], random_state=0, **settings)
            start = time.perf_counter()
            model.fit(train[:, :-1], train[:, -1])
            seconds = time.perf_counter() - start
            errors = (model.predict(test[:, :-1]) - test[:, -1]) * spread[-1]
            label = f"scikit-learn {sklearn.__version__}, {settings['solver']}, {size} hidden"
            results.append((label, float(np.sqrt(np.mean(errors**2))), seconds))
    return min(results, key=lambda result: result[1])
