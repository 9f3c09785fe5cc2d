"""Three ways to hold a Gauss-Newton matrix H = JᵀJ and solve with H + diag(shift)."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from engine.arrays import Floats
from engine.optimizers.cholesky import Cholesky


class Curvature(Protocol):
    def diagonal(self) -> Floats: ...

    def solve(self, shift: Floats, right: Floats) -> Floats:
        """Raises LinAlgError where the shift is too small for the rounding errors."""

    def inverse_diagonal(self, shift: Floats) -> Floats:
        """For the leading parameters at least."""


def _row_squares(matrix: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", matrix, matrix)
    return squares


@dataclass(frozen=True)
class Dense:
    matrix: Floats

    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def solve(self, shift: Floats, right: Floats) -> Floats:
        return Cholesky(self.matrix, shift).solve(right)

    def inverse_diagonal(self, shift: Floats) -> Floats:
        return _row_squares(Cholesky(self.matrix, shift).inverse_root())


@dataclass(frozen=True)
class Dual:
    """For fewer residuals than parameters. With K = J diag(shift)^-½, Woodbury's identity gives
    (KᵀK + I)⁻¹ = I − Kᵀ(KKᵀ + I)⁻¹K."""

    jacobian: Floats

    def diagonal(self) -> Floats:
        return _row_squares(self.jacobian.T)

    def _factor(self, shift: Floats) -> tuple[Floats, Floats, Cholesky]:
        scale = shift**-0.5
        scaled = self.jacobian * scale
        return scale, scaled, Cholesky(scaled @ scaled.T, 1.0)

    def solve(self, shift: Floats, right: Floats) -> Floats:
        scale, scaled, factor = self._factor(shift)
        right = scale * right
        return scale * (right - factor.solve(scaled @ right) @ scaled)

    def inverse_diagonal(self, shift: Floats) -> Floats:
        _, scaled, factor = self._factor(shift)
        return (1.0 - _row_squares(scaled.T @ factor.inverse_root())) / shift


@dataclass(frozen=True)
class Arrow:
    """Shared parameters, then blocks that touch only them: each sequence's initial state.
    Eliminating the blocks keeps the cost linear in their number."""

    shared: Floats
    cross: Floats
    """(blocks, block size, shared)."""
    blocks: Floats
    """(blocks, block size, block size)."""

    def diagonal(self) -> Floats:
        return np.concatenate([self.shared.diagonal(), self.blocks.diagonal(0, 1, 2).ravel()])

    def _eliminate(self, shift: Floats) -> tuple[Floats, Floats, Cholesky]:
        count, size, shared = self.cross.shape
        blocks = self.blocks + shift[shared:].reshape(count, size, 1) * np.eye(size)
        whiten = np.linalg.inv(np.linalg.cholesky(blocks))
        cross = (whiten @ self.cross).reshape(count * size, shared)
        return whiten, cross, Cholesky(self.shared - cross.T @ cross, shift[:shared])

    def solve(self, shift: Floats, right: Floats) -> Floats:
        count, size, shared = self.cross.shape
        whiten, cross, factor = self._eliminate(shift)
        own = (whiten @ right[shared:].reshape(count, size, 1)).ravel()
        head = factor.solve(right[:shared] - own @ cross)
        tail = (own - cross @ head).reshape(count, 1, size) @ whiten
        return np.concatenate([head, tail.ravel()])

    def inverse_diagonal(self, shift: Floats) -> Floats:
        return _row_squares(self._eliminate(shift)[2].inverse_root())
