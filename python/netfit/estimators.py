"""scikit-learn estimators for static data."""

from typing import Any, Self

import numpy as np

from netfit.documents import Document
from netfit.errors import MissingExtra
from netfit.fitting import fit
from netfit_engine.base.arrays import Floats

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise MissingExtra.of("scikit-learn", "sklearn") from error


class _Estimator(BaseEstimator):
    def __init__(
        self,
        network: Document | str | None = None,
        *,
        max_seconds: float | None = None,
        max_iterations: int | None = None,
        seed: int = 0,
        options: Document | None = None,
    ) -> None:
        self.network = network
        self.max_seconds = max_seconds
        self.max_iterations = max_iterations
        self.seed = seed
        self.options = options

    def _fit(self, features: Floats, targets: Floats, task: str) -> None:
        inputs, outputs = _columns("x", features), _columns("y", targets)
        keywords = self.get_params(deep=False)
        keywords |= keywords.pop("options") or {}
        self.model_ = fit(
            inputs | outputs,
            targets=list(outputs),
            inputs=list(inputs),
            task=task,
            dynamic=False,
            **{"progress": False, **keywords},
        )

    def _outputs(self, X: Any) -> Floats:
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float64, reset=False)
        predicted = self.model_.predict(_columns("x", features))
        if self.model_.classes:
            del predicted["y1"]
        return np.column_stack(list(predicted.values()))


class Regressor(RegressorMixin, _Estimator):
    """Predicts one or more numbers. With no `network`, it searches for one.

    `options` holds any further keywords of `netfit.fit`. `model_` is the fitted `netfit.Model`,
    whose columns are x1, x2, … and y1, y2, …
    """

    def fit(self, X: Any, y: Any) -> Self:
        features, targets = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        self._is_flat = targets.ndim == 1
        self._fit(features, targets.reshape(len(targets), -1).astype(np.float64), "regression")
        return self

    def predict(self, X: Any) -> Floats:
        outputs = self._outputs(X)
        return outputs[:, 0] if self._is_flat else outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class Classifier(ClassifierMixin, _Estimator):
    """Predicts a class, and each class's probability. Its parameters are `Regressor`'s."""

    def fit(self, X: Any, y: Any) -> Self:
        features, labels = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(labels)
        classes, places = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has only one class. A classifier needs rows of at least two.")
        self._fit(features, places[:, None].astype(np.float64), "classification")
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        return self._outputs(X)

    def predict(self, X: Any) -> Any:
        places = self._outputs(X).argmax(axis=1)
        return self.classes_[places]


def _columns(prefix: str, matrix: Floats) -> dict[str, Floats]:
    return {f"{prefix}{number}": column for number, column in enumerate(matrix.T, 1)}
