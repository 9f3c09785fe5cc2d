"""What the ONNX and C exports agree on."""

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.data.encoding import CategoryCoding
from netfit_engine.model.coder import Coder, is_text
from netfit_engine.model.model import Model
from netfit_engine.model.start import sendable, zero_state


def category_codes(coding: CategoryCoding) -> Floats:
    """The number that stands for each category: its own value or, for text, its place."""
    return np.array(range(coding.width) if is_text(coding) else coding.categories, np.float64)


def first_state(model: Model) -> Floats:
    """Where `predict` starts with no `initial` or, if the model needs one, with `zero`."""
    if not model.needs_start:
        return np.zeros(model.state_size)
    with np.errstate(all="ignore"):
        return sendable(zero_state(model, Coder(model.inputs), Coder(model.targets)))
