"""Large buffers that each thread reuses. Fresh ones cost more in page faults than filling them."""

import threading
from math import prod
from typing import Any

from numpy.typing import NDArray

from netfit_engine.compiled.lanes import LANES
from netfit_engine.kernels.program import aligned_zeros
from netfit_engine.optimizers.curvature import MOST_KEPT_VALUES

_buffers = threading.local()


def workspace(shape: tuple[int, int], dtype: type[Any]) -> NDArray[Any]:
    """An array that is valid until this thread next asks for one of this type. A vector
    of room follows it."""
    size, held = prod(shape), vars(_buffers)
    buffer: NDArray[Any] | None = held.get(dtype.__name__)
    if buffer is None or len(buffer) < size + LANES:
        buffer = aligned_zeros(size + LANES).view(dtype)
        if size <= MOST_KEPT_VALUES:
            held[dtype.__name__] = buffer
    return buffer[:size].reshape(shape)
