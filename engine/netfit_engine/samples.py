"""Rows as the network sees them."""

from dataclasses import dataclass

from netfit_engine.arrays import Floats
from netfit_engine.encoding import CategoryCoding, Coding


@dataclass(frozen=True)
class Samples:
    input_codings: tuple[Coding, ...]
    target_codings: tuple[Coding, ...]
    inputs: Floats
    """(rows, input signals), C-contiguous, scaled and finite."""
    targets: Floats
    """(rows, output signals), C-contiguous and scaled or one-hot; NaN where missing."""
    row_weights: Floats | None
    """(rows,), not negative, with a mean of 1."""
    sequences: tuple[range, ...]
    """Unbroken runs of time steps, which cover the rows in order. Static data has one."""

    @property
    def is_classification(self) -> bool:
        return isinstance(self.target_codings[0], CategoryCoding)
