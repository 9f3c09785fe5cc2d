"""A network's loss plus its penalties, as the optimisers see it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.cores import Cores
from netfit_engine.dynamics.loss import Loss
from netfit_engine.optimizers.interface import Descent, Minibatches, Overstep, Quadratic
from netfit_engine.training.poles import PoleLimit


@dataclass(frozen=True)
class Penalised:
    loss: Loss
    penalties: Floats
    cores: Cores
    local: Quadratic | None = None
    """The loss alone around this iteration's point. The penalties were chosen from it."""
    limit: PoleLimit | None = None

    @property
    def minibatches(self) -> Minibatches:
        return self.loss.minibatches

    def penalty(self, point: Floats) -> float:
        return 0.5 * float((self.penalties * point) @ point)

    def overstep(self, point: Floats) -> Overstep | None:
        return self.limit.overstep(point) if self.limit else None

    def value(self, point: Floats) -> float:
        return self.loss.value(point, self.cores) + self.penalty(point)

    def gradient(self, point: Floats) -> tuple[float, Floats]:
        value, gradient = self.loss.gradient(point, self.cores)
        return value + self.penalty(point), gradient + self.penalties * point

    def quadratic(self, point: Floats) -> Quadratic:
        assert self.local is not None
        value, gradient, curvature, _ = self.local
        return Quadratic(value + self.penalty(point), gradient + self.penalties * point, curvature)

    def probe(self, origin: Floats, point: Floats) -> tuple[float, Callable[[], Floats]]:
        outputs = np.empty_like(self.loss.rows.targets)
        value = self.loss.value(point, self.cores, outputs) + self.penalty(point)

        def slope() -> Floats:
            if self.local and self.local.slope_at:
                return self.local.slope_at(outputs) + self.penalties * point
            return self.loss.gradient(origin, self.cores, outputs)[1] + self.penalties * point

        return value, slope

    def epoch(
        self, point: Floats, memory: Floats, descent: Descent
    ) -> tuple[float, Floats, Floats]:
        value, point, memory = self.loss.epoch(point, memory, self.penalties, descent, self.cores)
        return value + self.penalty(point), point, memory
