"""Where a model's training data lay, and how far other rows are from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.kernels.novelty import distances

MOST_ELLIPSOIDS = 256
MOST_AXES = 16
MOST_HOLES = 32


@dataclass(frozen=True)
class Ellipsoid:
    centre: Floats
    axes: Floats
    """(axes, columns): orthogonal unit vectors. Wide data has fewer axes than columns."""
    radii: Floats
    """One for each axis, the longest first, and a last one for all directions across the axes."""


@dataclass(frozen=True)
class Hole:
    """A ball in a few columns, whatever the others hold."""

    columns: tuple[int, ...]
    centre: Floats
    radius: float


@dataclass(frozen=True)
class Domain:
    """The points that lie in a box, in one of some ellipsoids, and in none of some holes.

    A row's point is its input signals, followed by the signals of `outputs`.
    """

    outputs: tuple[int, ...]
    """The targets whose predictions tell where a dynamic model is."""
    low: Floats
    high: Floats
    scale: Floats
    """Ellipsoids and holes hold points that are divided by this."""
    ellipsoids: Sequence[Ellipsoid]
    holes: Sequence[Hole] = ()

    def novelty(self, inputs: Floats, outputs: Floats, least: float = 1.0) -> Floats:
        """For each row of scaled inputs and predicted scaled outputs: 1 if it is familiar, and
        otherwise the factor by which the domain's parts would have to grow to hold it. In a hole it
        rises to 2 at the centre.

        A `least` of 0 is slower, and also grades the familiar rows, from 0 to 1.
        """
        points = np.hstack([inputs, outputs[:, self.outputs]]) if self.outputs else inputs
        return self.distances(points, least)

    @property
    def centres(self) -> Floats:
        """Typical points from all over it."""
        return np.array([part.centre for part in self.ellipsoids]) * self.scale

    def distances(self, points: Floats, least: float) -> Floats:
        if points.shape[1] != len(self.scale):
            raise ValueError(f"points of shape {points.shape} do not fit the domain")
        out, scratch = np.empty(len(points)), np.empty(len(self.scale) + len(self.ellipsoids))
        distances(np.ascontiguousarray(points), *self._packed, least, scratch, out)
        if self.holes:
            by_square, by_value, constant = self._hole_terms
            squares = (points * points) @ by_square + points @ by_value + constant
            np.fmax(out, 2.0 - np.sqrt(np.abs(squares.min(axis=1))), out=out)
        return out

    @cached_property
    def _hole_terms(self) -> tuple[Floats, Floats, Floats]:
        """Of each hole's squared distance over its squared radius, as a polynomial."""
        weights, centres = np.zeros((2, len(self.scale), len(self.holes)))
        for number, hole in enumerate(self.holes):
            weights[hole.columns, number] = 1.0 / np.square(hole.radius)
            centres[hole.columns, number] = hole.centre
        scale = self.scale[:, None]
        return weights / scale**2, -2.0 * weights * centres / scale, (weights * centres**2).sum(0)

    @cached_property
    def _packed(self) -> tuple[Floats, Floats, Floats, Floats]:
        with np.errstate(all="ignore"):
            middle, width = self.low / 2 + self.high / 2, self.high - self.low
            return (
                np.array([middle, 2 / width, 1 / self.scale]),
                np.array([part.centre for part in self.ellipsoids]).T.copy(),
                np.concatenate([part.axes for part in self.ellipsoids]).copy("C"),
                np.array([part.radii for part in self.ellipsoids]) ** -2.0,
            )
