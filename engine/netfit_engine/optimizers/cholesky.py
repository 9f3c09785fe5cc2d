"""Cholesky factors through LAPACK, without the GIL.

SciPy's Python wrappers hold the GIL, so a large factorisation would stall a worker's heartbeat.
Calls to its Cython routines through ctypes release it.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg.blas import dtrsv, strsv

from netfit_engine.base.arrays import Floats


@cache
def _routine(name: str, *flags: bytes) -> Callable[[Floats], int]:
    """A routine that works in place on a square matrix, and returns LAPACK's `info`."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    function: Any = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * (len(flags) + 4))(address)

    def call(matrix: Floats) -> int:
        size, info = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
        if matrix.size:
            function(*flags, size, matrix.ctypes.data, size, ctypes.byref(info))
        return info.value

    return call


def row_squares(matrix: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", matrix, matrix)
    return squares


class Cholesky:
    """The factor of `matrix + diag(shift)`, of which only the upper triangle is read. Raises
    LinAlgError if that is not positive definite."""

    def __init__(
        self, matrix: Floats, shift: Floats | float, precision: type[Any] = np.float64
    ) -> None:
        self._prefix = "s" if precision == np.float32 else "d"
        self._solve: Any = strsv if precision == np.float32 else dtrsv
        self._factor = np.array(matrix, dtype=precision, order="C")
        self._factor.reshape(-1)[:: len(matrix) + 1] += shift
        if _routine(f"{self._prefix}potrf", b"L")(self._factor):
            raise np.linalg.LinAlgError("the matrix is not positive definite")

    def solve(self, right: Floats) -> Floats:
        """For one vector. LAPACK's routine for many would copy the factor."""
        if not self._factor.size:
            return right
        halfway = self._solve(self._factor.T, right, lower=1)
        return np.asarray(self._solve(self._factor.T, halfway, lower=1, trans=1), np.float64)

    def inverse_root(self) -> Floats:
        """R such that the inverse is R Rᵀ."""
        root = np.triu(self._factor)
        _routine(f"{self._prefix}trtri", b"L", b"N")(root)
        return root

    def inverse_diagonal(self) -> Floats:
        return row_squares(self.inverse_root())
