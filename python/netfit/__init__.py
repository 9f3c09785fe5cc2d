"""Small neural networks for measured data, in this process or on a netfit service.

    model = netfit.fit(frame, targets=["level"], time_column="time", max_seconds=10)
    model.predict(test, warmup=50)

Each name loads its module on first use, so that importing netfit is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from netfit.errors import MissingExtra, NetfitWarning, ServiceError
from netfit_engine.base.errors import NetfitError

__all__ = [
    "Classifier",
    "Client",
    "Model",
    "NetfitError",
    "NetfitWarning",
    "Regressor",
    "ServiceError",
    "Stream",
    "fit",
    "load",
]

if TYPE_CHECKING:
    from netfit.client import Client
    from netfit.estimators import Classifier, Regressor
    from netfit.fitting import fit
    from netfit.local import load
    from netfit.model import Model
    from netfit.stream import Stream
else:
    _MODULES = {
        "Classifier": "estimators",
        "Client": "client",
        "Model": "model",
        "Regressor": "estimators",
        "Stream": "stream",
        "fit": "fitting",
        "load": "local",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'netfit' has no attribute {name!r}")
        try:
            return getattr(import_module(f"netfit.{_MODULES[name]}"), name)
        except MissingExtra as error:
            return error.stand_in  # so that `from netfit import *` and `help` still work

    def __dir__():
        return __all__
