"""A limit on the poles of a network's linear part.

A free run can follow a disturbance with a slow or unstable mode that its one start happens to
excite. That fits the record, and ruins every other run. A network whose linear part is stable, and
whose other layers are bounded, stays bounded too.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dgeev

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.dynamics.colored import ColoredLoss
from netfit_engine.dynamics.graph_dynamics import GraphLoss
from netfit_engine.dynamics.loss import Loss
from netfit_engine.graph import Graph
from netfit_engine.optimizers.interface import Overstep

_MOST_POLES = 100


class _Companion(NamedTuple):
    """The matrix whose eigenvalues are the poles."""

    shifts: Floats
    entries: Ints
    weights: Ints
    """Those that fill the entries."""

    def at(self, point: Floats) -> Floats:
        matrix = self.shifts.copy()
        matrix.put(self.entries, point[self.weights])
        return matrix


@lru_cache(maxsize=128)
def _companion(graph: Graph) -> _Companion | None:
    """Only where one layer reads itself, and that one is linear."""
    loops = [link for link in graph.links if link.source == link.target]
    is_simple = len({link.source for link in loops}) == 1
    if not (is_simple and graph.layers[loops[0].source].activation == "linear"):
        return None
    size = graph.size(loops[0].source)
    poles = size * max(link.delay for link in loops)
    if poles > _MOST_POLES:
        return None
    blocks = np.arange(poles**2).reshape(-1, size, poles)[..., :size]
    entries = blocks[[link.delay - 1 for link in loops]].ravel()
    weights = np.concatenate([np.arange(link.span.start, link.span.stop) for link in loops])
    return _Companion(np.eye(poles, k=size), entries, weights)


class PoleLimit:
    """For the steps from one point. A network that is beyond it may stay, but go no further."""

    def __init__(self, companion: _Companion, origin: Floats) -> None:
        self._companion, self._origin = companion, origin

    @classmethod
    def of(cls, loss: Loss, origin: Floats) -> Self | None:
        plain = loss.pilot if isinstance(loss, ColoredLoss) else loss
        if not (isinstance(plain, GraphLoss) and plain.graph.inputs):
            return None
        companion = _companion(plain.graph)
        return cls(companion, origin) if companion else None

    def _radius(self, point: Floats) -> float:
        real, imaginary, *_ = dgeev(self._companion.at(point), compute_vl=0, compute_vr=0)
        return float(np.hypot(real, imaginary).max())

    @cached_property
    def _limit(self) -> float:
        return max(1.0, self._radius(self._origin))

    def overstep(self, point: Floats) -> Overstep | None:
        if not np.isfinite(point).all():
            return None
        if (radius := self._radius(point)) <= 1.0 or radius <= self._limit:
            return None
        real, imaginary, lefts, rights, _ = dgeev(self._companion.at(point))
        # Of a complex pair, this is the first. The next column has its vectors' imaginary part.
        slowest = np.hypot(real, imaginary).argmax()
        left, right = lefts[:, slowest], rights[:, slowest]
        if imaginary[slowest]:
            left, right = left - 1j * lefts[:, slowest + 1], right + 1j * rights[:, slowest + 1]
        outwards = complex(real[slowest], -imaginary[slowest]) / radius
        slopes = np.outer(left, right * (outwards / (left @ right or 1.0)))
        gradient = np.zeros(len(point))
        gradient[self._companion.weights] = slopes.take(self._companion.entries).real
        return Overstep(radius - self._limit, gradient)
