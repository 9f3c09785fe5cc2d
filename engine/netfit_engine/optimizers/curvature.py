"""Three ways to hold a Gauss-Newton matrix H = JᵀJ and to factor H + diag(shift)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.optimizers.cholesky import Cholesky, row_squares

SINGLE_PRECISION_SHIFT = 2e-6
"""float32 rounding in JᵀJ is harmless under a shift of this share of its largest entry."""
MOST_KEPT_VALUES = 2**23
"""Of a Jacobian that is kept whole for an iteration, and of the buffers that a thread reuses."""
_LARGE_ARROW = 2000
_SHORT_ARROW = 24
"""So few entries in the blocks cost less as rows of a dense matrix."""


def suits_dual(weights: int, residuals: int, *, has_states: bool) -> bool:
    """Whether `Dual` costs less. Initial states make it wider, so a small `Arrow` is better."""
    return residuals < weights / 2 and (weights > _LARGE_ARROW or not has_states)


class Factor(Protocol):
    def solve(self, right: Floats) -> Floats: ...

    def inverse_diagonal(self) -> Floats:
        """For the weights at least."""


class Curvature(Protocol):
    def diagonal(self) -> Floats: ...

    def factor(self, shift: Floats) -> Factor:
        """Raises LinAlgError where the shift is too small for the rounding errors."""


@dataclass(frozen=True)
class Dense:
    matrix: Floats

    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def factor(self, shift: Floats) -> Factor:
        """A matrix that was rounded to float32 loses nothing by a well-damped factor in it."""
        is_rough = self.matrix.dtype == np.float32
        is_rough = is_rough and shift.min() > SINGLE_PRECISION_SHIFT * self.diagonal().max()
        return Cholesky(self.matrix, shift, np.float32 if is_rough else np.float64)


@dataclass(frozen=True)
class Dual:
    """For fewer residuals than parameters."""

    jacobian: Floats

    def diagonal(self) -> Floats:
        return row_squares(self.jacobian.T)

    def factor(self, shift: Floats) -> Factor:
        return _DualFactor(self.jacobian, shift)


class _DualFactor:
    """With K = J diag(shift)^-½, Woodbury's identity gives (KᵀK + I)⁻¹ = I − Kᵀ(KKᵀ + I)⁻¹K."""

    def __init__(self, jacobian: Floats, shift: Floats) -> None:
        self._scale = shift**-0.5
        self._scaled = jacobian * self._scale
        self._inner = Cholesky(self._scaled @ self._scaled.T, 1.0)

    def solve(self, right: Floats) -> Floats:
        right = self._scale * right
        return self._scale * (right - self._inner.solve(self._scaled @ right) @ self._scaled)

    def inverse_diagonal(self) -> Floats:
        return (1.0 - row_squares(self._scaled.T @ self._inner.inverse_root())) * self._scale**2


@dataclass(frozen=True)
class Arrow:
    """Shared parameters, then blocks that touch only them: each sequence's initial state."""

    shared: Floats
    cross: Floats
    """(blocks, block size, shared)."""
    blocks: Floats
    """(blocks, block size, block size)."""

    def diagonal(self) -> Floats:
        return np.concatenate([self.shared.diagonal(), self.blocks.diagonal(0, 1, 2).ravel()])

    def factor(self, shift: Floats) -> Factor:
        if len(shift) - len(self.shared) <= _SHORT_ARROW:
            return Cholesky(self._upper_triangle, shift)
        return _ArrowFactor(self, shift)

    @cached_property
    def _upper_triangle(self) -> Floats:
        count, size, shared = self.cross.shape
        matrix = np.zeros((shared + count * size,) * 2)
        matrix[:shared, :shared] = self.shared
        for number in range(count):
            own = slice(shared + number * size, shared + (number + 1) * size)
            matrix[:shared, own], matrix[own, own] = self.cross[number].T, self.blocks[number]
        return matrix


class _ArrowFactor:
    """Eliminating the blocks first keeps the cost linear in their number."""

    def __init__(self, arrow: Arrow, shift: Floats) -> None:
        count, size, shared = arrow.cross.shape
        blocks = arrow.blocks + shift[shared:].reshape(count, size, 1) * np.eye(size)
        self._whiten = np.linalg.inv(np.linalg.cholesky(blocks))
        self._cross = (self._whiten @ arrow.cross).reshape(count * size, shared)
        self._shared = Cholesky(arrow.shared - self._cross.T @ self._cross, shift[:shared])

    def solve(self, right: Floats) -> Floats:
        count, shared = len(self._whiten), self._cross.shape[1]
        own = (self._whiten @ right[shared:].reshape(count, -1, 1)).ravel()
        head = self._shared.solve(right[:shared] - own @ self._cross)
        tail = (own - self._cross @ head).reshape(count, 1, -1) @ self._whiten
        return np.concatenate([head, tail.ravel()])

    def inverse_diagonal(self) -> Floats:
        return self._shared.inverse_diagonal()
