"""A limit on the poles of a network's linear part.

A free run can follow a disturbance with a slow or unstable mode that its one start happens to
excite. That fits the record, and ruins every other run. A network whose linear part is stable, and
whose other layers are bounded, stays bounded too.
"""

from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg.lapack import dgeev

from netfit_engine.base.arrays import Floats
from netfit_engine.dynamics.colored import ColoredLoss
from netfit_engine.dynamics.graph_dynamics import GraphLoss
from netfit_engine.dynamics.loss import Loss
from netfit_engine.graph import Graph, Link
from netfit_engine.optimizers.interface import Overstep

_MOST_POLES = 100


class PoleLimit:
    """For the steps from one point. A network that is beyond it may stay, but go no further."""

    def __init__(self, graph: Graph, links: list[Link], origin: Floats, slowest: float) -> None:
        """`links` lead from one layer to itself. `slowest` is a time constant, in steps."""
        self._graph, self._links, self._size = graph, links, graph.size(links[0].source)
        self._poles = self._size * max(link.delay for link in links)
        self._origin, self._allowed = origin, np.exp(-1.0 / slowest)

    @classmethod
    def of(cls, loss: Loss, origin: Floats, slowest: float | None) -> Self | None:
        plain = loss.pilot if isinstance(loss, ColoredLoss) else loss
        if not (isinstance(plain, GraphLoss) and plain.graph.inputs):
            return None
        graph = plain.graph
        loops = [link for link in graph.links if link.source == link.target]
        is_simple = len({link.source for link in loops}) == 1
        if not (is_simple and graph.layers[loops[0].source].activation == "linear"):
            return None
        limit = cls(graph, loops, origin, slowest or np.inf)
        return limit if limit._poles <= _MOST_POLES else None

    def _block(self, link: Link) -> tuple[slice, slice]:
        return slice((link.delay - 1) * self._size, link.delay * self._size), slice(self._size)

    def _companion(self, point: Floats) -> Floats:
        matrix = np.eye(self._poles, k=self._size)
        for link in self._links:
            matrix[self._block(link)] = self._graph.matrix(point, link)
        return matrix

    def _radius(self, point: Floats) -> float:
        real, imaginary, *_ = dgeev(self._companion(point), compute_vl=0, compute_vr=0)
        return float(np.hypot(real, imaginary).max())

    @cached_property
    def _limit(self) -> float:
        return max(self._allowed, self._radius(self._origin))

    def overstep(self, point: Floats) -> Overstep | None:
        if not np.isfinite(point).all():
            return None
        if (radius := self._radius(point)) <= self._allowed or radius <= self._limit:
            return None
        poles, modes = np.linalg.eig(self._companion(point))
        slowest = np.abs(poles).argmax()
        by_entry = np.outer(np.linalg.pinv(modes)[slowest], modes[:, slowest])
        slopes = by_entry * poles[slowest].conj() / radius
        gradient = np.zeros(len(point))
        for link in self._links:
            self._graph.matrix(gradient, link)[:] = slopes.real[self._block(link)]
        return Overstep(radius - self._limit, gradient)
