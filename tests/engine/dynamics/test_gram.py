import numpy as np
import pytest

from netfit_engine.dynamics.workspace import workspace
from netfit_engine.kernels import gram
from netfit_engine.kernels.program import whole_vectors


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [0, 1, 64, 150])
def test_the_product_is_exact_whatever_lies_beside_it(rows, precision, own, monkeypatch):
    monkeypatch.setattr(gram, "beats_blas", lambda _: own)
    for columns in range(1, 75):
        values = np.random.default_rng(columns).integers(-9, 10, (rows, columns))
        room = workspace((rows + 1, whole_vectors(columns)), precision)
        room[:] = np.nan
        room[:rows, :columns] = values
        product = gram.gram_of(room[:rows], columns)
        assert product.dtype == precision
        np.testing.assert_array_equal(product, values.T @ values)
