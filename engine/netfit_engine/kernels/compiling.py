"""The two ways in which netfit compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import types

Function = TypeVar("Function", bound=Callable[..., Any])

INT = types.int64
FLOAT = types.float64
VECTOR = types.Array(FLOAT, 1, "C")
MATRIX = types.Array(FLOAT, 2, "C")
INDICES = types.Array(INT, 1, "C")
CONST_MATRIX = MATRIX.copy(readonly=True)

# Kernels allocate nothing, so they can do without numba's reference counting.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


def kernel(*signatures: tuple[Any, ...]) -> Callable[[Function], Function]:
    """An entry point. It is compiled or loaded at import, so that forked workers never compile."""
    decorator = numba.njit(list(signatures), nogil=True, cache=True, **_OPTIONS)
    return cast(Callable[[Function], Function], decorator)


def inlined(function: Function) -> Function:
    """A part of a kernel. numba's cache watches only the kernel's own file, so delete this
    package's `__pycache__` after editing a part."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))
