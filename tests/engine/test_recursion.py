"""Recursions and quantiles, against the libraries' slower forms."""

import numpy as np
import pytest
from scipy.signal import lfilter

from netfit_engine.base.recursion import recursion
from netfit_engine.screening.gross import quantiles


@pytest.mark.parametrize("shape", [(1,), (2,), (50,), (50, 3), (50, 0)])
@pytest.mark.parametrize("feedback", [[0.9], [1.2, -0.5, 0.1]])
def test_a_recursion_is_an_all_pole_filter(shape, feedback):
    values = np.random.default_rng(0).normal(size=shape)
    expected = lfilter([1.0], [1.0, *np.negative(feedback)], values, axis=0)

    np.testing.assert_allclose(recursion(feedback, values), expected, atol=1e-12, strict=True)


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_quantiles_are_numpys(count):
    values, shares = np.random.default_rng(0).normal(size=count), [0.0, 0.06, 0.5, 0.995, 1.0]

    np.testing.assert_allclose(quantiles(values, shares), np.quantile(values, shares))
