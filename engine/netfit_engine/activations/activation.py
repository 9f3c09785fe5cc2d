"""What an activation has to say of itself."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from netfit_engine.activations.formula import Formula, X, Y, translate
from netfit_engine.base.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class Activation:
    name: str
    value: Formula
    """Of `X`."""
    slope: Formula
    """Of `X` and `Y`. Kernels keep less where `Y` alone will do."""
    bounds: tuple[float, float]
    """Of its values. As an output layer, it gets targets that are scaled to lie within them."""

    def __call__(self, sums: Floats) -> Floats:
        signals: Any = translate(self.value, {X: sums}, np.array, lambda op, xs: op.numpy(*xs))
        return np.asarray(signals)

    @cached_property
    def slope_reads_sum(self) -> bool:
        return translate(self.slope, {X: True, Y: False}, lambda _: False, lambda _, xs: any(xs))
