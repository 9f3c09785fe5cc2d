"""Large buffers that each thread reuses. Fresh ones cost more in page faults than filling them."""

import threading
from math import prod
from typing import Any

from numpy.typing import NDArray

from netfit_engine.kernels.program import aligned_zeros

_buffers = threading.local()


def workspace(shape: tuple[int, int], dtype: type[Any]) -> NDArray[Any]:
    """An array that is valid until this thread next asks for one of this type."""
    size, held = prod(shape), vars(_buffers)
    if len(held.get(dtype.__name__, ())) <= size:
        held[dtype.__name__] = aligned_zeros(size + 1).view(dtype)
    array: NDArray[Any] = held[dtype.__name__][:size].reshape(shape)
    return array
