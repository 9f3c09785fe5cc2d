"""One fit in this process."""

import warnings

import netfit


def fit(data, network: dict, **options) -> netfit.Model:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", netfit.NetfitWarning)
        return netfit.fit(data, network={"type": "equations", **network}, progress=False, **options)


def values(model: netfit.Model) -> dict[str, float]:
    return {name: estimate["value"] for name, estimate in model.parameters.items()}
