"""The multilayer perceptron."""

from typing import Literal

from netfit_engine.families.family import Family, SearchSpace, StepsNeeded
from netfit_engine.families.layered import Layered
from netfit_engine.graph import Graph
from netfit_engine.training.options import FilledTraining, Tuning
from netfit_engine.training.schedule import Schedule
from netfit_engine.training.schedules.components import ComponentSchedule, suits_components
from netfit_engine.training.split import Split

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

    def schedule(self, split: Split, training: FilledTraining) -> Schedule:
        graph = self.graph(*split.samples.widths)
        if suits_components(graph, split, training):
            return ComponentSchedule(graph, self, split, training)
        return super().schedule(split, training)

    @classmethod
    def candidates(cls, space: SearchSpace) -> list[tuple[Family, Tuning]]:
        if space.is_dynamic:
            return []
        sizes = [[], [12], [24], [16, 12], [10, 10, 10]]
        if space.rows < _MANY_ROWS:
            sizes += [[4], [8, 6]]
        return [(cls(hidden=hidden), Tuning()) for hidden in sizes]
