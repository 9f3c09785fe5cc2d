import pytest
from sklearn.utils.estimator_checks import check_estimator

import netfit


@pytest.mark.filterwarnings("ignore::netfit.NetfitWarning", "ignore:Skipping check")
@pytest.mark.parametrize("name", ["Regressor", "Classifier"])
def test_it_passes_scikit_learns_checks(name):
    check_estimator(
        getattr(netfit, name)({"hidden": [3]}, max_iterations=10, options={"restarts": 1})
    )
