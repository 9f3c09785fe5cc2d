"""The multilayer perceptron."""

from typing import Literal

from netfit_engine.families.family import Family, SearchSpace, StepsNeeded
from netfit_engine.families.layered import Layered
from netfit_engine.graph import Graph
from netfit_engine.training.options import Tuning

_MANY_ROWS = 3000


class Mlp(Layered):
    """A static network: each row is predicted from that row alone."""

    type: Literal["mlp"] = "mlp"

    def graph(self, inputs: int, outputs: int) -> Graph:
        return self.chain(inputs, outputs)

    @property
    def is_dynamic(self) -> bool:
        return False

    def steps_needed(self) -> StepsNeeded:
        return StepsNeeded(1)

    @classmethod
    def candidates(cls, space: SearchSpace) -> list[tuple[Family, Tuning]]:
        if space.is_dynamic:
            return []
        sizes = [[], [12], [24], [16, 12], [10, 10, 10]]
        if space.rows >= _MANY_ROWS:
            sharp = cls(hidden=[16, 16, 12]), Tuning(gain=2.0, penalty_scale=0.3)
        else:
            sizes += [[4], [8, 6]]
            sharp = cls(hidden=[16, 10]), Tuning(gain=4.0, penalty_scale=0.03)
        return [*((cls(hidden=hidden), Tuning()) for hidden in sizes), sharp]
