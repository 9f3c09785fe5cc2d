"""What `auto` is compared with on static tables: each library's defaults, on every target."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from netfit_engine.base.arrays import Floats

NAMES = ["Ridge", "CatBoost", "Extra trees"]


def table_errors(targets: Sequence[str], known: pl.DataFrame, test: pl.DataFrame) -> Floats:
    """(baselines, targets): the test RMSE or, for a text target, the share of wrong labels."""
    from catboost import CatBoostClassifier, CatBoostRegressor
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
    from sklearn.linear_model import RidgeClassifierCV, RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    inputs = pl.concat([known, test]).drop(targets)
    inputs = inputs.to_dummies(pl.selectors.string()).to_numpy()
    errors = []
    for target in targets:
        is_text, truth = known[target].dtype == pl.String, test[target].to_numpy()
        ridge, boosting, trees = (
            (RidgeClassifierCV, CatBoostClassifier, ExtraTreesClassifier)
            if is_text
            else (RidgeCV, CatBoostRegressor, ExtraTreesRegressor)
        )
        for model in (
            make_pipeline(StandardScaler(), ridge(alphas=np.logspace(-3, 4, 29))),
            boosting(random_seed=0, verbose=False, allow_writing_files=False),
            trees(random_state=0, n_jobs=-1),
        ):
            model.fit(inputs[: len(known)], known[target].to_numpy())
            outputs = model.predict(inputs[len(known) :]).ravel()
            if is_text:
                errors.append(np.mean(outputs != truth))
            else:
                errors.append(np.sqrt(np.mean((outputs - truth) ** 2)))
    return np.reshape(errors, (len(targets), -1)).T
